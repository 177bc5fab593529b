"""`save` and `load`: where the bytes go, and which format they are in."""

import codecs
import contextlib
import errno
import io
import os
import pickle
import stat
import struct
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from specnn_runtime._checkpoint import encoding, shards, torch_files, torch_writer
from specnn_runtime._checkpoint.values import CheckpointError, on_meta, require, widening
from specnn_runtime._tensor.placement import CPU, META, device, require_cpu, usable

_File = str | os.PathLike[str] | IO[bytes]
_Write = Callable[[IO[bytes]], None]

_SIGNATURE_BYTES = 9
# Streams that seek cheaply, as a compressed one does not.
_RANDOM_ACCESS = (io.BytesIO, io.BufferedReader, io.BufferedRandom)
# What parsing raises when the bytes are not what the format promises.
_SIGNS_OF_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError),
    *(struct.error, zipfile.BadZipFile, zlib.error),
)


def save(obj: Any, f: _File) -> None:
    """Write tensors, alone or nested in dictionaries, lists and plain values, as a safetensors file.

    A path is replaced atomically: whatever happens, it holds the old file or the new one, whole.
    """
    try:
        write = encoding.encode(obj)
    except CheckpointError as error:
        raise ValueError(f"save: cannot save this object: {error}") from None
    _deliver(write, f)


def save_torch_zip(
    obj: Any,
    f: _File,
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
    _disable_byteorder_record: bool = False,
) -> None:
    """Write anything that can be pickled in torch's zip format, with the arguments of `torch.save`.

    Tensors that share memory still do when they are loaded. A path is replaced atomically. The last two
    arguments make no difference: every torch since 1.6 reads the result.
    """
    if pickle_module is not pickle:
        raise ValueError(f"save: pickle_module must be Python's own pickle, got {pickle_module!r}")
    if 0 <= pickle_protocol < 2:
        raise ValueError(f"save: pickle_protocol must be at least 2, got {pickle_protocol}")
    _deliver(torch_writer.encode(obj, pickle_protocol), f)


def load(
    f: _File,
    map_location: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    widen: bool = True,
) -> Any:
    """Read a file from `specnn.save`, safetensors, `torch.save`, `torch.jit.save` or `torch::save`.

    Given the path of a sharded checkpoint's `index.json`, read all its shards into one dictionary.
    No code in the file is run, whatever `weights_only` says, and it is read, whatever `mmap` says. Tensors
    arrive on the CPU, or with `map_location="meta"` without their values. Half precision arrives as float32,
    or with `widen=False` as it was stored.
    """
    with reading(map_location, widen=widen):
        if isinstance(f, str | os.PathLike):
            return _load_path(f, Path(f).parent)
        return _load_stream(f, "the stream", None)


@contextlib.contextmanager
def reading(map_location: Any, *, widen: bool) -> Iterator[None]:
    """Say where, and in what precision, the tensors that are read inside the block arrive."""
    outer = on_meta.set(_destination(map_location) is META), widening.set(widen)
    try:
        yield
    finally:
        on_meta.reset(outer[0])
        widening.reset(outer[1])


def _load_path(path: str | os.PathLike[str], folder: Path | None = None) -> Any:
    with open(path, "rb") as stream:
        return _load_stream(stream, repr(str(path)), folder)


def _load_stream(stream: IO[bytes], name: str, folder: Path | None) -> Any:
    """`folder` is where an index finds its shards."""
    if not (isinstance(stream, _RANDOM_ACCESS) and stream.seekable() and stream.tell() == 0):
        stream = io.BytesIO(stream.read())
    try:
        return _read(stream, folder)
    except CheckpointError as error:
        raise CheckpointError(f"cannot load {name}: {error}") from error.__cause__
    except _SIGNS_OF_DAMAGE as error:
        raise CheckpointError(f"cannot load {name}: it is truncated or damaged ({error})") from error


def _read(stream: IO[bytes], folder: Path | None) -> Any:
    signature = stream.read(_SIGNATURE_BYTES)
    stream.seek(0)
    require(len(signature) == _SIGNATURE_BYTES, f"it is truncated: it has only {len(signature)} bytes")
    if signature.startswith(b"PK\x03\x04"):
        return torch_files.read_zip(stream)
    if signature.endswith(b"\0{"):
        return encoding.decode(stream)
    if signature.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        if folder is None:
            raise CheckpointError("it is JSON; a sharded checkpoint's index must be loaded by its own path")
        return shards.read_index(stream, folder, _load_path)
    require(not signature.startswith(b"version h"), "it is a Git LFS pointer, not the file that it points to")
    require(signature.startswith(b"\x80"), "it is not a safetensors file, a torch zip or a torch pickle")
    return torch_files.read_legacy(stream)


def _destination(location: Any) -> device:
    if callable(location):
        storage = bytearray()
        moved = location(storage, "cpu")
        if moved is not None and moved is not storage:
            raise RuntimeError("load: map_location must leave storages on the CPU")
        return CPU
    if not isinstance(location, Mapping):
        return CPU if location is None else usable(location)
    for target in location.values():
        require_cpu(target)
    return CPU


def _deliver(write: _Write, f: _File) -> None:
    if not isinstance(f, str | os.PathLike):
        write(f)
        return
    try:
        _replace(Path(f), write)
    except OSError as error:  # Name the user's file rather than the draft.
        raise OSError(error.errno, error.strerror, os.fspath(f)) from None


def _replace(path: Path, write: _Write) -> None:
    """Write beside `path` and rename the draft into place, with the effect of an ordinary write."""
    exists = path.exists()
    if exists and not path.is_file():  # A pipe or a device cannot be replaced.
        with path.open("wb") as stream:
            write(stream)
        return
    if exists and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    path = path.resolve()
    draft = path.with_name(f".specnn-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as stream:
            if exists:
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            write(stream)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise
