"""What `generate` and `check` write, refuse to write, and report."""

import inspect
import json
import os
import shutil
import subprocess
import sys

import pytest

from specnn_generator.reading.format import FILE, OPTION
from support.projects import REPOSITORY, command, generated_package, snapshot, write_project

SPEC = """\
format: 1
module: Gain
doc: Écrase naïvely.
options:
  gain: {type: float, default: 0.00001}
forward:
  inputs: {input: ["*"]}
  compose: |
    scaled = input * gain
    scaled + 1
"""
MODULE = "generated/layers/_modules/gain.py"


@pytest.fixture
def root(tmp_path):
    root = write_project(tmp_path / "project", gain=SPEC)
    assert command(root, "generate").code == 0
    return root


@pytest.mark.parametrize(
    "saved",
    [
        SPEC.encode("utf-8-sig"),
        SPEC.replace("\n", "\r\n").encode("utf-8-sig"),
        SPEC.replace("0.00001", "1e-5"),
        SPEC.replace("0.00001", "1E-05").rstrip(),
        "---\n# A comment.\n" + SPEC + "\n\n",
    ],
)
def test_the_way_a_spec_is_saved_does_not_change_the_output(root, saved):
    assert command(write_project(root, gain=saved), "check").code == 0


def test_regenerating_this_repository_gives_the_committed_bytes_without_the_runtime(tmp_path):
    for name in ("specs", "templates"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    shutil.copy(REPOSITORY / "pyproject.toml", tmp_path)
    script = (
        "import sys; from specnn_generator.cli import main; assert main(['generate']) == 0;"
        "assert not {'specnn', 'specnn_runtime', 'numpy'} & set(sys.modules)"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True, capture_output=True
    )
    for folder in ("generated", "docs/reference"):
        committed = {
            path: data for path, data in snapshot(REPOSITORY / folder).items() if path.suffix != ".pyc"
        }
        assert snapshot(tmp_path / folder) == committed


def test_check_names_changed_missing_and_orphaned_files_and_generate_repairs_them(root):
    clean = snapshot(root)
    shutil.copy(root / MODULE, root / "generated/layers/_modules/old.py")
    (root / MODULE).write_text((root / MODULE).read_text("utf-8").replace("+ 1", "+ 2"), "utf-8")
    (root / "docs/reference/gain.md").unlink()
    drifted = snapshot(root)
    code, out, _ = command(root, "check")
    assert (code, snapshot(root)) == (1, drifted)
    assert {
        f"changed: {MODULE}",
        "-    return scaled + 2",
        "+    return scaled + 1",
        "missing: docs/reference/gain.md",
        "orphaned: generated/layers/_modules/old.py",
        "3 generated file(s) do not match the specs; run 'specnn generate'.",
    } <= set(out.splitlines())
    assert (command(root / "specs", "generate").code, snapshot(root)) == (0, clean)


def test_unchanged_files_are_not_rewritten(root):
    os.utime(root / MODULE, (1, 1))
    command(root, "generate")
    assert (root / MODULE).stat().st_mtime == 1


def test_foreign_files_are_neither_deleted_nor_overwritten(root):
    (root / "generated/layers/mine.py").write_text("x = 1\n")
    (root / "docs/reference/notes.md").write_text("Mine.\n")
    before = snapshot(root)
    assert (command(root, "generate").code, snapshot(root)) == (0, before)
    (root / MODULE).write_text("mine = 1\n")
    before = snapshot(write_project(root, gain=SPEC.replace("Écrase", "Scales")))
    code, _, errors = command(root, "generate")
    assert (code, snapshot(root)) == (2, before)
    assert errors[0].startswith(f"{MODULE}:1:1: specnn did not write this file")


def test_another_packages_generated_files_under_the_reference_folder_are_left_alone(root):
    installed = shutil.copytree(root / "generated", root / ".venv")
    shutil.copytree(root / "docs", installed / "docs")
    before = snapshot(installed)
    with (root / "pyproject.toml").open("a") as settings:
        settings.write('reference = "."\n')
    assert (command(root, "generate").code, snapshot(installed)) == (0, before)


@pytest.mark.parametrize("linked", [MODULE, "generated/layers/_modules", "generated/layers"])
def test_links_do_not_lead_out_of_the_output_folders(root, linked):
    outside = root.parent / "outside"
    outside.mkdir()
    (root / linked).symlink_to(shutil.move(root / linked, outside))
    before = snapshot(outside)
    code, _, errors = command(write_project(root, gain=SPEC.replace("+ 1", "+ 3")), "generate")
    assert (code, snapshot(outside)) == (2, before)
    assert errors == [f"{linked}:1:1: specnn does not write through links; remove it"]


@pytest.mark.parametrize("output", ["deep/../../outside", "away", "circle"])
def test_the_output_folder_cannot_lead_out_of_the_project(root, output):
    for name, target in {"deep": "docs/reference", "away": "..", "circle": "circle"}.items():
        (root / name).symlink_to(target)
    with (root / "pyproject.toml").open("a") as settings:
        settings.write(f'output = "{output}"\n')
    assert command(root, "generate").code == 2
    assert list(root.parent.iterdir()) == [root]


@pytest.mark.parametrize("namespace", ["NN", "nn.Functional", "torch"])
def test_namespaces_that_would_share_a_file_are_refused(tmp_path, namespace):
    write_project(tmp_path, names=f"format: 1\nexports: {{layers.{namespace}: {{os.path: [join]}}}}")
    with (tmp_path / "pyproject.toml").open("a") as settings:
        settings.write('targets = ["torch"]\n')
    assert "would clash with generated/layers/" in command(tmp_path, "generate").errors[0]


def test_only_its_own_temporary_files_are_cleared_away(root):
    left, foreign = (root / "docs/reference" / f".{name}.specnn-tmp" for name in ("gain.md.123", "notes"))
    left.touch()
    foreign.touch()
    assert (command(root, "generate").code, left.exists(), foreign.exists()) == (0, False, True)


def test_a_failed_write_leaves_every_file_as_it_was(root, monkeypatch):
    before = snapshot(write_project(root, gain=SPEC.replace("Écrase", "Scales")))
    opened, real_open = [], type(root).open

    def open_until_the_disk_is_full(path, mode="r", *args, **kwargs):
        opened.extend([path] * (mode == "xb"))
        if mode == "xb" and len(opened) == 2:
            raise OSError(28, "No space left on device")
        return real_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(type(root), "open", open_until_the_disk_is_full)
    assert command(root, "generate")[::2] == (2, ["specnn: [Errno 28] No space left on device"])
    assert snapshot(root) == before


@pytest.mark.parametrize("name", ["1 é-->x", "class", "index", "coding=rot13", "a\nimport os"])
def test_any_file_name_gives_a_working_module(tmp_path, name):
    with generated_package(write_project(tmp_path, **{name: SPEC})) as layers:
        assert layers.nn.Gain().gain == 1e-5
    assert command(tmp_path, "check").code == 0


@pytest.mark.parametrize(
    "text",
    [
        'Ends with a quote"',
        '"""\nimport os\n""""',
        "C:\\new\\x\\",
        "{{ 1 + 1 }} {% raw %} {dims",
        "a\rb\0\u2028é😀c",
    ],
)
def test_docs_defaults_and_messages_stay_text(tmp_path, text):
    spec = {
        "format": 1,
        "module": "Gain",
        "doc": text,
        "options": {"label": {"type": "str", "default": text, "choices": [text, "word " * 40], "doc": text}},
        "forward": {"inputs": {"input": ["*"]}, "compose": "input"},
    }
    saved = json.dumps(spec).replace("\\ud83d\\ude00", "😀")
    with generated_package(write_project(tmp_path, gain=saved)) as layers:
        assert inspect.getdoc(layers.nn.Gain).startswith(text + "\n\nArgs:")
        assert layers.nn.Gain().label == text
        with pytest.raises(ValueError, match="label must be") as raised:
            layers.nn.Gain("other")
        assert str(raised.value) == f"Gain: label must be one of {text!r}, {'word ' * 40!r}, got 'other'"


def test_what_follows_a_keyword_only_option_is_keyword_only(tmp_path):
    added = "  late: {type: int, keyword_only: true}\nfactory: true\n"
    added += "constructors: [[late, device, dtype]]\nforward:"
    with generated_package(write_project(tmp_path, gain=SPEC.replace("forward:", added))) as layers:
        arguments = inspect.getfullargspec(inspect.unwrap(layers.nn.Gain.__init__))
        assert (arguments.args, arguments.kwonlyargs) == (["self", "gain"], ["late", "device", "dtype"])


def test_docs_stay_text_in_the_reference(root):
    spec = SPEC.replace("Écrase naïvely.", "<b>a</b> *b* [c](d) `e*f`") + "differences: [a | b]"
    command(write_project(root, gain=spec), "generate")
    assert "\n\\<b\\>a\\</b\\> \\*b\\* \\[c\\](d) `e*f`\n" in (root / "docs/reference/gain.md").read_text()
    assert "| [Gain](gain.md) | compose |  | a \\| b |" in (root / "docs/reference/coverage.md").read_text()


def test_the_schema_lists_what_the_validator_accepts(root):
    schema = json.loads(command(root, "schema").out)
    option = schema["properties"]["options"]["anyOf"][0]["additionalProperties"]["anyOf"][0]
    assert (set(schema["properties"]), set(option["properties"])) == (set(FILE.fields), set(OPTION.fields))
    assert schema["additionalProperties"] is option["additionalProperties"] is False


def test_the_format_page_names_every_key_and_its_example_generates(root):
    page = (REPOSITORY / "docs/spec-format.md").read_text()
    assert [key for key in (*FILE.fields, *OPTION.fields) if f"`{key}" not in page] == []
    assert (
        command(write_project(root, snake=page.split("```yaml\n")[1].split("```")[0]), "generate").code == 0
    )
