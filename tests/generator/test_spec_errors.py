"""A bad spec gets its position, the cause and a suggestion, and nothing is written."""

import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.projects import SAMPLE_PROJECT, command, snapshot, write_project

GOOD = """\
format: 1
module: Gain
doc: Scales its input.
options:
  gain: {type: float, default: 1e-5}
  size: {type: int, default: 1}
parameters:
  weight: {shape: [size], init: ones}
forward:
  inputs: {input: [N, C]}
  output: input.shape
  elementwise:
    value: gain * weight * input
    derivatives: {input: gain * weight, weight: gain * input}
examples:
  - {options: {gain: 2}, input: [2, 1]}
"""
FORMULA = GOOD[GOOD.index("  elementwise") : GOOD.index("examples")]
BOMB = "a0: &a0 [1, 1, 1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 8}]\n" for n in range(12))

FAULTS = [
    ("default: 1e-5", "defualt: 1e-5", "5:23: unknown key 'defualt'; did you mean 'default'?"),
    ("doc:", "dock:", "3:1: unknown key 'dock'; did you mean 'doc'?"),
    ("format: 1\n", "", "1:1: the key 'format' is missing"),
    ("format: 1", "format: 2", "1:1: format 2 is not supported"),
    ("type: float", "type: flaot", "5:16: unknown type 'flaot'; did you mean 'float'?"),
    ("type: float, ", "", "5:3: the key 'type' is missing"),
    ("default: 1}", "default: 1.5}", "6:21: 1.5 is not of type int"),
    ("default: 1}", "doc: one, or two}", "6:31: stray text 'or two'"),
    (", default: 1}", "}", "4:1: the required 'size' follows 'gain'"),
    ("default: 1}", "default_from: gian}", "6:35: unknown option 'gian'; did you mean 'gain'?"),
    ("  size:", "  gain:", "6:3: the key 'gain' is already on line 5"),
    (GOOD, GOOD.replace("gain", "into"), "13:5: a formula's number cannot be called 'into'"),
    (GOOD, GOOD.replace("weight", "output"), "14:41: in a formula, 'output' is the result"),
    ("  size:", "  lambda:", "6:3: the name 'lambda' is reserved"),
    ("  size:", "  training:", "6:3: every module already has 'training'"),
    ("module: Gain", "module: ../../Gain", "2:9: '../../Gain' is not a valid name"),
    ("module: Gain", "module: Abs", "2:9: this module's functional would have the reserved name 'abs'"),
    ("module: Gain\n", "", "1:1: the spec has no name"),
    ("doc: Scales its input.", "doc: [a]", "3:6: expected text, got a list"),
    ("doc: Scales its input.", "doc: a: b", "3:7: not valid YAML"),
    ("doc: Scales its input.", "doc: !!python/name:os.getcwd", "3:6: YAML tags are not supported"),
    ("[size]", "[szie]", "8:20: unknown name 'szie'; did you mean 'size'?"),
    ("[size]", "[*size]", "8:20: unknown alias 'size'; there are none here, so declare it or remove it (to"),
    ("init: ones", "init: onse", "8:33: unknown name in specnn.nn.init 'onse_'; did you mean 'ones_'?"),
    ("gain * weight * input", "gain * (input", "13:12: 'gain * (input' is not valid Python"),
    ("gain * weight * input", "tanhh(input)", "13:12: unknown function 'tanhh'; did you mean 'tanh'?"),
    ("gain * weight * input", "input if gain else 0", "13:12: 'input if gain else 0' is not allowed in a"),
    ("gain * weight * input", "input * (1 / 0)", "13:12: '1 / 0' cannot be computed"),
    ("gain * weight * input", "-" * 50 + "input", "13:12: code is nested more than 40 deep"),
    ("gain * weight * input", "input" + " " * 4000 + "+ 1", "13:12: code is limited to 4,000 characters"),
    ("  output:", "  compose: input\n  output:", "9:1: give exactly one of the keys operator, elementwise"),
    (FORMULA, "  operator: a.b\n", "12:13: the project has no operators"),
    (FORMULA, "  compose: F.rellu(input)\n", "12:12: unknown name in specnn.nn.functional 'rellu'; did you"),
    (FORMULA, "  compose: input.__class__\n", "12:12: attributes that start with '__' are not allowed"),
    (FORMULA, "  compose: |\n    y = input\n    y + imput\n", "14:9: unknown name 'imput'; did you mean"),
    (FORMULA, "  compose: |\n    import os\n    input\n", "13:5: 'import os' is not allowed in a spec"),
    (FORMULA, "  compose: y = input\n", "12:12: the last line must be the result"),
    ("examples:", "functional: gained(input, weight, gain, x)\nexamples:", "15:1: there is nothing to pass"),
    ("examples:", "include: [../secret.yaml]\nexamples:", "15:11: unknown file to include"),
    ("examples:", "dims: [1, 2]\nexamples:", "2:9: members of this family define 'Gain' differently"),
    ("examples:", f"dims: {[1] * 65}\nexamples:", "1:1: the file describes more than 64 modules"),
    ("examples:", "exports: {os: {a: [b]}}\nexamples:", "15:11: expected layers or a public namespace"),
    ("{gain: 2}", "{gian: 2}", "16:16: unknown option 'gian'; did you mean 'gain'?"),
    ("[2, 1]", "[2, -1]", "16:33: expected a shape of whole numbers"),
    (", input: [2, 1]", "", "16:5: this example lacks the required input 'input'"),
    (FORMULA, "  compose: |\n    y = *input\n    y\n", "1:1: this spec gives the code 'y = *input'"),
    (
        "  size:",
        "\tsize:",
        "6:1: not valid YAML: found character that cannot start any token; replace the tab",
    ),
    (
        "format: 1",
        "format: '1'",
        "1:9: expected a whole number, got '1'; write numbers, true and false without",
    ),
    (
        "format: 1",
        "format:\xa01",
        "2:7: not valid YAML: mapping values are not allowed in this context; replace",
    ),
    (GOOD, "", "1:1: the file is empty"),
    (GOOD, "- 1", "1:1: expected a mapping, got a list"),
    (GOOD, GOOD + "---\nformat: 1", "17:1: a second document starts here"),
    ("examples:", "functional: no\nexamples:", "15:13: this would name the functional 'no'; write false"),
    ("default: 1}", "keyword_only: Yes}", "6:35: expected true or false, got 'Yes'; write true, since"),
    ("int, default: 1}", "bool, default: off}", "6:22: 'off' is not of type bool; write false"),
    ("init: ones", "when: no", "8:33: unknown name 'no'; write false"),
    ("{type: int, default: 1}", "{<<: 1}", "6:10: the merge key '<<' takes a mapping"),
    ("int, default: 1}", "str, default: \u201cfast\u201d}", "6:30: the curly quotes would be part of"),
    ("[N, C]", "[N, \u2018*\u2019]", "10:23: the curly quotes would be part of"),
    ("module: Gain", "module: scale", "2:9: the module and its functional would both be called 'scale'"),
    ("module: Gain", "module: Lambda", "2:9: this module's functional would have the reserved name 'lambda'"),
    (GOOD, "[" * 500, "1:34: nested more than 32 deep"),
    (GOOD, "#" * 300_000, "1:1: the file is larger than 256 KiB"),
    (GOOD, BOMB, "5:40: the file holds more than 20,000 values"),
    (GOOD, "format: 1\ndoc: a\0", "2:7: the file holds a control character"),
]


@pytest.mark.parametrize(("old", "new", "expected"), FAULTS, ids=[fault[2][:60] for fault in FAULTS])
def test_a_fault_is_reported_where_it_is(tmp_path, old, new, expected):
    assert old in GOOD
    before = snapshot(write_project(tmp_path, gain=GOOD.replace(old, new, 1)))
    code, _, errors = command(tmp_path, "generate")
    assert code == 2
    assert any(error.startswith(f"specs/gain.yaml:{expected}") for error in errors), errors
    assert snapshot(tmp_path) == before


def test_one_run_reports_every_problem_and_keeps_the_old_output(tmp_path):
    assert command(write_project(tmp_path, a=GOOD), "generate").code == 0
    first = GOOD.replace("[size]", "[szie]").replace("input.shape", "imput.shape").replace("Scales", "New")
    second = GOOD.replace("Gain", "Other").replace("default", "defualt").replace("doc:", "dock:")
    before = snapshot(write_project(tmp_path, a=first, b=second))
    code, _, errors = command(tmp_path, "generate")
    places = ["a.yaml:8:20", "a.yaml:11:11", "b.yaml:3:1", "b.yaml:5:23", "b.yaml:6:21"]
    assert (code, [error.split(": ")[0] for error in errors]) == (2, [f"specs/{place}" for place in places])
    assert snapshot(tmp_path) == before


def test_two_specs_cannot_define_one_name(tmp_path):
    errors = command(write_project(tmp_path, a=GOOD, b=GOOD), "check").errors
    assert (
        "specs/b.yaml:2:9: layers.nn.Gain is already defined at specs/a.yaml:2:9; rename one of them"
        in errors
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("scalling.scale", "unknown file in sample_support.operators 'scalling'; did you mean 'scaling'?"),
        ("scaling.scael", "unknown name in sample_support.operators.scaling 'scael'; did you mean 'scale'?"),
    ],
)
def test_a_misspelt_operator_is_found_without_importing_it(tmp_path, name, expected):
    shutil.copytree(SAMPLE_PROJECT, tmp_path, dirs_exist_ok=True)
    (tmp_path / "specs/gain.yaml").write_text(GOOD.replace(FORMULA, f"  operator: {name}\n"))
    assert command(tmp_path, "check").errors == [f"specs/gain.yaml:12:13: {expected}"]


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("operators/scaling.py", "def scale(", "# Once scale.\ndef resize(", "operators.scaling 'scale'"),
        ("operators/scaling.py", "def scale(", "def (", "operators.scaling is not valid Python"),
        ("functions/reducing.py", "def reduce(", "def shortened(reduce, ", "reducing 'reduce'"),
    ],
)
def test_check_finds_a_renamed_definition(tmp_path, file, old, new, expected):
    path = shutil.copytree(SAMPLE_PROJECT, tmp_path, dirs_exist_ok=True) / "sample_support" / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert expected in command(tmp_path, "check").errors[0]


def test_check_finds_a_renamed_package_or_export(tmp_path):
    shutil.copytree(SAMPLE_PROJECT, tmp_path, dirs_exist_ok=True)
    exports = "format: 1\nexports: {sample_layers: {sample_support.functions.reducing: [reduse]}}"
    (tmp_path / "specs/names.yaml").write_text(exports)
    (tmp_path / "sample_support/operators").rename(tmp_path / "sample_support/kernels")
    errors = "\n".join(command(tmp_path, "check").errors)
    assert "the package sample_support.operators was not found" in errors
    assert "names.yaml:2:63: unknown name in sample_support.functions.reducing 'reduse'; did you" in errors


def test_a_file_cannot_include_itself(tmp_path):
    write_project(tmp_path, a=GOOD + "include: [_b.yaml]", _b="include: [_b.yaml]")
    assert command(tmp_path, "check").errors[0].startswith("specs/_b.yaml:1:11: '_b.yaml' is included twice")


def test_other_encodings_are_refused_with_the_fix(tmp_path):
    write_project(tmp_path, a=GOOD.replace("Scales", "Écrase").encode("cp1252"))
    assert command(tmp_path, "check").errors == [
        "specs/a.yaml:3:6: the file is not UTF-8 text; save it as UTF-8"
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("[project]", "1:1: add a [tool.specnn] table"),
        ("[tool.specnn", "1:1: not valid TOML: Expected ']'"),
        (
            '[tool.specnn]\npackage =\xa0"a"',
            "2:10: not valid TOML: Invalid value; replace the no-break space",
        ),
        (
            "[tool.specnn]\npackage = \u201ca\u201d",
            "2:11: not valid TOML: Invalid value; use straight quotes",
        ),
        ("```toml\n[tool.specnn]", "1:1: not valid TOML: Invalid statement; remove the Markdown fence"),
        ('[tool.specnn]\noutput = "src\\gen"', "2:16: not valid TOML: Unescaped '\\' in a string; write '/'"),
        ('[tool.specnn]\npackage = "a"\nreference = "docs\\ref"', "3:1: reference is 'docs\\ref'; write '/'"),
        ("[tool.specnn]\npackage = 'a'\noutput = 'src\\gen'", "3:1: output is 'src\\\\gen'; write '/'"),
        pytest.param("a = " + "[" * 5000, "1:1: not valid TOML", id="nested"),
        ('[tool.specnn]\npackage = "a-b"', "2:1: package must be the name of a Python package"),
        ('[tool.specnn]\npackage = "a"\nspec = "x"', "3:1: unknown setting 'spec'; did you mean 'specs'?"),
        ('[tool.specnn]\npackage = "a"\nspecs = "x"', "3:1: the folder of specs 'x' does not exist"),
        ('[tool.specnn]\npackage = "a"\noutput = "../x"', "3:1: output must be a folder inside the project"),
    ],
)
def test_bad_settings(tmp_path, settings, expected):
    (write_project(tmp_path, a=GOOD) / "pyproject.toml").write_text(settings, "utf-8")
    code, _, errors = command(tmp_path, "generate")
    assert code == 2
    assert errors[0].startswith(f"pyproject.toml:{expected}")


def test_settings_from_windows(tmp_path):
    settings, text = write_project(tmp_path, a=GOOD) / "pyproject.toml", '[tool.specnn]\r\npackage = "a"\r\n'
    settings.write_bytes(text.encode("utf-8-sig"))
    assert command(tmp_path, "generate").code == 0
    settings.write_bytes(text.encode("utf-16"))
    assert command(tmp_path, "check").errors == [
        "pyproject.toml:1:1: the file is not UTF-8 text; save it as UTF-8"
    ]


def test_an_editors_hidden_copies_are_not_specs(tmp_path):
    specs = write_project(tmp_path, a=GOOD) / "specs"
    (specs / ".ipynb_checkpoints").mkdir()
    (specs / ".ipynb_checkpoints/a-checkpoint.yaml").write_text(GOOD)
    (specs / "._a.yaml").write_bytes(b"\0\5")
    assert command(tmp_path, "generate").code == 0


SAMPLES = {path.stem: path.read_text() for path in sorted((SAMPLE_PROJECT / "specs").iterdir())}
SCRAPS = [
    *"[]{}()*:,'\"\\|#-\n ",
    "",
    "null",
    "true",
    "0",
    "-1",
    "1e999",
    "[]",
    "{}",
    "dims",
    "self",
    "é",
    "\n  ",
]


@settings(max_examples=150)
@given(data=st.data(), name=st.sampled_from(sorted(SAMPLES)))
def test_a_damaged_spec_gives_errors_or_valid_python(tmp_path_factory, data, name):
    tokens = re.findall(r"\w+|\W", SAMPLES[name])
    for _ in range(data.draw(st.integers(1, 2))):
        tokens[data.draw(st.integers(0, len(tokens) - 1))] = data.draw(st.sampled_from(SCRAPS + tokens))
    needed = {other: SAMPLES[other] for other in ("snake", "losses", "_loss")}
    root = write_project(tmp_path_factory.mktemp("damaged"), **{**needed, name: "".join(tokens)})
    shutil.copytree(SAMPLE_PROJECT / "sample_support", root / "sample_support")
    (root / "pyproject.toml").write_bytes((SAMPLE_PROJECT / "pyproject.toml").read_bytes())
    code, _, errors = command(root, "generate")
    assert all(re.match(r"specs/\w+\.yaml:\d+:\d+: \S", error) for error in errors)
    assert code == (2 if errors else 0)
    for path in root.rglob("*.py"):
        compile(path.read_bytes(), path, "exec")
