import os

import pytest

from support.processes import finish, output_of, start_python
from support.projects import REPOSITORY, command
from support.user_projects import edit, starter_project

WITHOUT_COMPILING = """
import specnn
from numba.core import event

with event.install_recorder("numba:run_pass") as passes:
{}
print(*sorted({{step.data["qualname"] for _, step in passes.buffer}}))
"""
OWN_MODULE = """
    import starter
    layer = starter.nn.Swish(5).eval()
    layer(specnn.randn(3, 5, requires_grad=True)).sum().backward()
    layer(specnn.randn(300, 5, 500))
    specnn.freeze(specnn.nn.Sequential(specnn.nn.Conv1d(4, 5, 3), layer).eval(), specnn.ones(2, 4, 9))
"""
NETWORKS = """
    from networks import NETWORKS
    for name, build in NETWORKS.items():
        model = build()
        optimizer = specnn.optim.AdamW(model.parameters())
        for batch, size in ((2, 32), (3, 128)):
            tokens, images = specnn.randint(99, (batch, size)), specnn.randn(batch, 3, size, size)
            input = tokens if name == "MiniLM" else images
            output = model.train()(input)
            specnn.nn.functional.cross_entropy(output, output.argmax(1)).backward()
            specnn.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            with specnn.no_grad():
                model.eval()(input[:1])
            specnn.freeze(model, input[:1])(input)
"""


def warmup(folder, *arguments, **variables):
    return finish(start_python("-m", "specnn_generator", "warmup", *arguments, cwd=folder, **variables))


def test_a_projects_own_module_is_warmed(tmp_path):
    root = starter_project(tmp_path)
    # No earlier run has left this formula in the cache.
    edit(root / "specs/swish.yaml", "value: ", f"value: {int.from_bytes(os.urandom(3))} + ")
    assert command(root, "generate").code == 0
    result = warmup(root, "--only", "Swish")
    assert result.returncode == 0 and "100%" in result.stderr, result.stderr
    assert not result.stdout.startswith("Compiled 0 ")
    script = WITHOUT_COMPILING.format(OWN_MODULE)
    assert output_of(start_python("-c", script, cwd=root, SPECNN_NUM_THREADS=2)) == "\n"


def test_mistakes_are_reported(tmp_path):
    code, _, errors = command(tmp_path, "warmup", "--only", "ReLu")
    assert code == 2 and "did you mean 'ReLU'" in errors[-1]
    code, _, errors = command(tmp_path, "warmup", "ReLU")
    assert code == 2 and "no such script" in errors[-1]
    (tmp_path / "broken.py").write_text("raise KeyError('no weights')")
    result = warmup(tmp_path, "broken.py")
    assert result.returncode == 1 and "KeyError: 'no weights'" in result.stderr


@pytest.mark.skipif(
    "SPECNN_TEST_WARMUP" not in os.environ, reason="compiles everything; set SPECNN_TEST_WARMUP"
)
def test_whole_networks_compile_nothing_after_a_full_warmup(tmp_path):
    result = warmup(tmp_path, SPECNN_CACHE_DIR=tmp_path)
    assert result.returncode == 0, result.stderr
    script, folder = WITHOUT_COMPILING.format(NETWORKS), REPOSITORY / "benchmarks"
    assert output_of(start_python("-c", script, cwd=folder, SPECNN_CACHE_DIR=tmp_path)) == "\n"
