"""Each form of the package, installed into an empty environment and used from another folder.

Nothing is downloaded: the declared dependencies, and no others, are linked in from this environment.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from support.projects import REPOSITORY

ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
TRAINING = """
import importlib.util, sys
import specnn, starter

assert specnn.__file__.startswith(sys.prefix)
assert not any(map(importlib.util.find_spec, ["torch", "scipy"]))
specnn.manual_seed(0)
model, x = starter.nn.Block(4), specnn.randn(32, 4)
optimizer = specnn.optim.SGD(model.parameters(), lr=0.3)
for step in range(50):
    optimizer.zero_grad()
    loss = (model(x) - x - x / x.norm(dim=1, keepdim=True)).pow(2).mean()
    loss.backward()
    optimizer.step()
    print(loss.item())
"""


def run(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def link_requirements(requirements, folder):
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            found = metadata.distribution(requirement.name)
            for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (folder / name).exists():
                    (folder / name).symlink_to(found.locate_file(name))
            link_requirements(found.requires or (), folder)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A folder with a git repository of the working tree, its sdist, its wheel and the build backend."""
    root = tmp_path_factory.mktemp("release")
    source = shutil.copytree(REPOSITORY, root / "source", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    shutil.copy(REPOSITORY / ".gitignore", source)
    run(sys.executable, "-m", "hatchling", "build", "--directory", root, cwd=source)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init"], ["add", "--all"], ["commit", "--message", "Release"]):
        run(*git, *step, cwd=source)
    (root / "backend").mkdir()
    link_requirements(["hatchling"], root / "backend")
    return root


def installed(release, form, folder):
    """Return the folder of scripts of a new environment that holds the package."""
    venv.create(folder, symlinks=True)
    libraries = folder / sysconfig.get_path("purelib", "venv", vars={"base": "."})
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    link_requirements(project["dependencies"], libraries)
    package = f"git+{(release / 'source').as_uri()}" if form == "git" else next(release.glob(form))
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-cache-dir"]
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check", "--no-compile"]
    run(*pip, *offline, package, cwd=folder, PYTHONPATH=str(release / "backend"))
    return folder / "bin"


@pytest.mark.parametrize("form", ["*.whl", "*.tar.gz", "git"])
def test_an_installed_package_makes_tests_and_trains_a_module(release, form, tmp_path):
    scripts, root = installed(release, form, tmp_path / "environment"), tmp_path / "starter"
    run(scripts / "specnn", "init", "starter", cwd=tmp_path)
    shutil.rmtree(root / "starter")
    with (root / "pyproject.toml").open("a") as file:  # Only the shipped specs describe Fold.
        file.write('targets = ["torch"]\ntorch_modules = ["Fold"]\n')
    for subcommand in ("generate", "check"):
        run(scripts / "specnn", subcommand, cwd=root)
    assert run(scripts / "specnn", "test", cwd=root).endswith("3 passed, 0 failed.\n")
    losses = [float(line) for line in run(scripts / "python", "-c", TRAINING, cwd=root).split()]
    assert losses[-1] < losses[0] / 10


def test_the_wheel_ships_specs_templates_and_type_markers(release):
    shipped = set(zipfile.ZipFile(next(release.glob("*.whl"))).namelist())
    sources = [path for name in ("specs", "templates") for path in (REPOSITORY / name).rglob("*.*")]
    assert {f"specnn_generator/{path.relative_to(REPOSITORY).as_posix()}" for path in sources} <= shipped
    assert {"specnn/py.typed", "specnn_formula/py.typed", "specnn_runtime/py.typed"} <= shipped
    packages = {name.split("/")[0] for name in shipped if ".dist-info/" not in name}
    assert packages == {"specnn", "specnn_formula", "specnn_generator", "specnn_runtime"}
