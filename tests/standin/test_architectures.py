"""A few of the architectures that benchmarks/architectures.py compares with torch."""

from pathlib import Path

from support.processes import output_of, start_python

SWEEP = Path(__file__).parents[2] / "benchmarks/architectures.py"


def test_architectures_match_and_the_page_says_so(tmp_path):
    names = ["mixtral", "t5", "test_resnet"]
    output_of(start_python(SWEEP, "results", *names, "--page", "page.md", cwd=tmp_path))
    page = (tmp_path / "page.md").read_text()
    assert "These match: mixtral, t5." in page
    assert "These match: test_resnet." in page
