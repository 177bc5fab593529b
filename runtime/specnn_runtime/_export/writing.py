"""Rendering and linking a library's files, and putting them in its folder all at once."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from specnn_runtime._export.interface import DTYPES, STATUSES
from specnn_runtime._export.model import Library
from specnn_runtime._native import entry, work_queue

_HERE = Path(__file__).parent
_MARKER = "Exported by specnn; export again instead of editing."
_FUNCTIONS = ("open", "plan", "bytes", "run", "close")
_QUEUE = {
    "task": entry.TASK,
    "frame": entry.FRAME,
    "count": entry.COUNT,
    "status": entry.STATUS,
    "threads": work_queue.THREADS,
    "shared_words": work_queue.queue_size(0),
    "words_per_thread": work_queue.LINE,
}


def _c_text(text: str | bytes) -> str:
    """Escape whatever could end a C string or a comment."""
    data = text if isinstance(text, bytes) else text.encode(errors="replace")
    return re.sub(rb"[^\w .,:+()\[\]-]", lambda match: b"\\%03o" % match[0][0], data).decode()


def _c_type(dtype: np.dtype[Any]) -> str:
    names = {"float32": "float", "float64": "double", "float16": "uint16_t", "bool": "uint8_t"}
    return names.get(dtype.name, f"{dtype}_t")


def _render(template: str, library: Library, name: str) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(c_text=_c_text, c_type=_c_type, python=ascii)
    facts = {"marker": _MARKER, "dtypes": DTYPES, "statuses": STATUSES, "queue": _QUEUE, "message_bytes": 512}
    return templates.get_template(f"{template}.jinja").render(
        facts, library=library, name=name, NAME=name.upper()
    )


def compiler() -> list[str]:
    """Return the command of a C compiler that builds for any processor of this architecture."""
    if named := shlex.split(os.environ.get("CC", "")):
        return named
    if shutil.which("cc"):
        return ["cc"]
    if importlib.util.find_spec("ziglang"):
        return [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"]
    raise RuntimeError(
        "export_library: linking needs a C compiler, and there is no cc; install one, or specnn[export]"
    )


def _link(library: Library, path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sources = {
            "exported.h": _render("header.h", library, "exported").encode(),
            "plans.c": _render("plans.c", library, "exported").encode(),
            **{file.name: file.read_bytes() for file in sorted((_HERE / "c").iterdir())},
            **{f"{file.symbol}.o": file.code for file in library.objects},
        }
        for name, content in sources.items():
            Path(scratch, name).write_bytes(content)
        command = [
            *compiler(),
            *("-std=gnu11", "-O2", "-s", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread"),
            *(f"-Dexported_{function}={library.name}_{function}" for function in _FUNCTIONS),
            *(name for name in sources if not name.endswith(".h")),
            *("-lm", "-ldl", f"-Wl,-z,defs,-z,noexecstack,-soname,{path.name}", "-o", str(path)),
        ]
        linked = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
    if linked.returncode:
        raise RuntimeError(f"export_library: {shlex.join(compiler())} failed:\n{linked.stderr}")


def _texts(name: str) -> dict[str, str]:
    """The template of each file that is text."""
    return {f"{name}.h": "header.h", "example.c": "example.c", "__init__.py": "binding.py"}


def write(library: Library, folder: Path) -> None:
    for file, template in _texts(library.name).items():
        (folder / file).write_text(_render(template, library, library.name), "ascii")
    with (folder / library.weights_name).open("wb") as weights:
        library.weights.write(weights, library.heading)
    _link(library, folder / f"lib{library.name}.so")


def _is_ours(path: Path) -> bool:
    return path.is_file() and _MARKER.encode() in path.read_bytes().partition(b"\n")[0]


def require_replaceable(folder: Path) -> None:
    """Only an earlier export's files are overwritten."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"export_library: {folder} is not a folder")
    texts = [folder / file for file in _texts(folder.name)]
    binaries = [folder / f"lib{folder.name}.so", folder / f"{folder.name}.weights"]
    for path in texts + binaries:
        if path.exists() and not any(map(_is_ours, [path] if path in texts else texts)):
            raise FileExistsError(
                f"export_library: {path} is in the way, and is no part of an earlier export"
            )


@contextmanager
def draft_of(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then become `folder`'s, unless there is an exception.

    Files are renamed into place, so a program that has the old ones open goes on with those.
    """
    nearest = next(path for path in (folder, *folder.parents) if path.is_dir())
    with tempfile.TemporaryDirectory(prefix=".specnn-", suffix=".tmp", dir=nearest) as hidden:
        draft = Path(hidden, folder.name)
        draft.mkdir()
        yield draft
        if folder.is_dir():
            for file in sorted(draft.iterdir()):
                file.replace(folder / file.name)
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(folder)
