"""The project that `specnn init` makes, edited and run as its user would."""

import subprocess
import sys

from support.projects import command, generated_package


def starter_project(parent, package="starter"):
    assert command(parent, "init", package).code == 0
    return parent / package


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def run_generated(root, *arguments):
    """Generate the project, run a command on it in this process, and forget its packages."""
    with generated_package(root, root.name):
        return command(root, *arguments)


def python(root, *arguments, **options):
    return subprocess.run([sys.executable, *arguments], cwd=root, capture_output=True, text=True, **options)
