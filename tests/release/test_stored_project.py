"""A user's project, generated code and checkpoint included, as the first release left it."""

import shutil

import pytest

from support.processes import output_of, start_python
from support.projects import REPOSITORY


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(REPOSITORY / "tests/fixtures/project_v1", tmp_path / "project")


def test_its_generated_code_still_runs(project):
    assert output_of(start_python("use.py", cwd=project)) == "all agree\n"


def test_it_still_regenerates_and_passes_its_own_examples(project):
    shutil.rmtree(project / "kept")
    output_of(start_python("-m", "specnn_generator", "generate", cwd=project))
    assert output_of(start_python("use.py", cwd=project)) == "all agree\n"
    report = output_of(start_python("-m", "specnn_generator", "test", cwd=project))
    assert report.endswith("5 passed, 0 failed.\n")
