"""The disk cache of compiled kernels: one checksummed, atomically renamed file per variant."""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from specnn_runtime._native.cpu import CHECK_BOUNDS, PLANNED_FOR

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_HERE = Path(__file__).parent
# Code that ends up in every kernel without being named by it.
_SOURCES = [*sorted(_HERE.glob("vector/*.py")), _HERE / "borrowing.py", _HERE / "entry.py"]
_TOOLCHAIN = hashlib.sha256(
    b"".join(path.read_bytes() for path in _SOURCES)
    + repr((sys.version, numba.__version__, llvmlite.__version__, np.__version__, CHECK_BOUNDS)).encode()
    + repr((numba.config.OPT, numba.config.BOUNDSCHECK, numba.config.LOOP_VECTORIZE)).encode()
    + PLANNED_FOR.encode()
).hexdigest()


def cache_folder() -> Path:
    """Raises OSError for a user who has no home and has named no folder."""
    if named := os.environ.get("SPECNN_CACHE_DIR"):
        return Path(os.path.expanduser(named))
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if not caches.is_absolute():
        raise OSError("this user has no home folder")
    return caches / "specnn"


@dataclass
class Tally:
    """The names of the files that were read and written, and why one could not be written."""

    loaded: set[str] = field(default_factory=set)
    compiled: set[str] = field(default_factory=set)
    error: OSError | None = None
    on_compiled: Callable[[], object] | None = None

    def add(self, other: "Tally") -> None:
        self.loaded |= other.loaded
        self.compiled |= other.compiled
        self.error = self.error or other.error


_tallies: list[Tally] = []


@contextmanager
def counting() -> Iterator[Tally]:
    _tallies.append(Tally())
    try:
        yield _tallies[-1]
    finally:
        _tallies.pop()


class KernelCache(NullCache):
    """Stands in for Numba's cache, which misses edits to helpers and can be corrupted by a race.

    A file that is missing, damaged or unwritable costs a compilation and nothing else.
    """

    def __init__(self, name: str, identity: str) -> None:
        self._name, self._identity = name, identity

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Code that `exec` ran has no module to import, and is compiled again.
        with suppress(OSError, ModuleNotFoundError):
            path = self._path(signature, context.codegen())
            content = path.read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(payload).digest():
                for tally in _tallies:
                    tally.loaded.add(path.name)
                # Loading needs only the allocator. Numba's own cache also imports its whole compiler.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(payload))
        if not _tallies:
            _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # they hold addresses from this process
            return
        payload = serialize.dumps(result._replace(type_annotation="")._reduce())
        try:
            path = self._path(signature, result.codegen)
            _replace(path, hashlib.sha256(payload).digest() + payload)
        except OSError as error:
            for tally in _tallies:
                tally.error = error
        else:
            for tally in _tallies:
                tally.compiled.add(path.name)
                if tally.on_compiled:
                    tally.on_compiled()

    def _path(self, signature: Any, codegen: Any) -> Path:
        arguments = [(str(argument), getattr(argument, "fields", ())) for argument in signature]
        key = repr((_TOOLCHAIN, self._identity, arguments, codegen.magic_tuple()))
        return cache_folder() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _announce_compiling() -> None:
    with suppress(OSError, ValueError):  # ValueError: stderr is closed
        if sys.stderr is not None and sys.stderr.isatty():
            message = f"specnn: compiling kernels for this processor, once; they are kept in {cache_folder()}"
            print(message, file=sys.stderr)
