import re

import pytest

from specnn_generator.trials import timing
from support.projects import REPOSITORY, command
from support.user_projects import edit, run_generated, starter_project

FIGURE = r" +\d+\.\d+"


def test_a_built_in_spec_is_timed_beside_torch_and_a_copy():
    outcome = command(REPOSITORY, "bench", "relu", "--seconds", "0")
    assert outcome.code == 0
    for direction in ("forward", "backward"):
        assert re.search(rf"^ReLU +\[.*\] +{direction}{FIGURE}{FIGURE}x{FIGURE}$", outcome.out, re.MULTILINE)
    assert "Against torch: geometric mean" in outcome.out


def test_a_target_gets_no_gradient_since_torch_may_have_none_for_it():
    assert command(REPOSITORY, "bench", "SoftMarginLoss", "--seconds", "0").code == 0


def test_a_project_without_torch_references(tmp_path):
    root = starter_project(tmp_path)
    edit(root / "specs/block.yaml", "bench:", "# bench:")
    outcome = run_generated(root, "bench", "--seconds", "0")
    assert outcome.code == 0
    assert len(re.findall(rf"ward{FIGURE} +-{FIGURE}$", outcome.out, re.MULTILINE)) == 4
    assert re.search("Block +has no 'bench' case", outcome.out)


def test_a_case_that_raises_is_reported(tmp_path):
    root = starter_project(tmp_path)
    edit(root / "specs/swish.yaml", "[16, 64, 1024]", "[16, 63, 1024]")
    outcome = run_generated(root, "bench", "Sw*")
    assert outcome.code == 1
    assert re.search(r"specs/swish.yaml:\d+:8: Swish: RuntimeError: swish: C is 63 in input", outcome.out)


def test_ratios_survive_a_host_that_slows_down(monkeypatch):
    clock = [1.0]
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def contender(cost):
        def work():
            clock[0] += cost * (1 if clock[0] < 1.5 else 4)

        return work

    ours, theirs = timing.interleaved([contender(0.001), contender(0.003)], 1)
    assert theirs / ours == pytest.approx(3)
