"""`save` and `load`: where the bytes go, and which format they are in."""

import contextlib
import errno
import io
import os
import stat
import struct
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from specnn_runtime._checkpoint import encoding, torch_files
from specnn_runtime._checkpoint.values import CheckpointError, require
from specnn_runtime._tensor import require_cpu

_File = str | os.PathLike[str] | IO[bytes]

_SIGNATURE_BYTES = 9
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
        content = encoding.encode(obj)
    except CheckpointError as error:
        raise ValueError(f"save: cannot save this object: {error}") from None
    if not isinstance(f, str | os.PathLike):
        f.write(content)
        return
    try:
        _replace(Path(f), content)
    except OSError as error:  # Name the user's file rather than the draft.
        raise OSError(error.errno, error.strerror, os.fspath(f)) from None


def load(f: _File, map_location: Any = None, *, weights_only: bool | None = None) -> Any:
    """Read a file from `specnn.save`, safetensors, `torch.save`, `torch.jit.save` or `torch::save`.

    No code in the file is run, whatever `weights_only` says. Tensors arrive on the CPU, which is all
    that `map_location` may ask for, and 16-bit floats arrive as float32.
    """
    _require_cpu_location(map_location)
    is_path = isinstance(f, str | os.PathLike)
    with open(f, "rb") if isinstance(f, str | os.PathLike) else io.BytesIO(f.read()) as stream:
        name = repr(str(f)) if is_path else "the stream"
        try:
            return _read(stream if stream.seekable() else io.BytesIO(stream.read()))
        except CheckpointError as error:
            raise CheckpointError(f"cannot load {name}: {error}") from None
        except _SIGNS_OF_DAMAGE as error:
            raise CheckpointError(f"cannot load {name}: it is truncated or damaged ({error})") from error


def _read(stream: IO[bytes]) -> Any:
    signature = stream.read(_SIGNATURE_BYTES)
    stream.seek(0)
    require(len(signature) == _SIGNATURE_BYTES, f"it is truncated: it has only {len(signature)} bytes")
    if signature.startswith(b"PK\x03\x04"):
        return torch_files.read_zip(stream)
    if signature.endswith(b"\0{"):
        return encoding.decode(stream)
    require(not signature.startswith(b"version h"), "it is a Git LFS pointer, not the file that it points to")
    require(signature.startswith(b"\x80"), "it is not a safetensors file, a torch zip or a torch pickle")
    return torch_files.read_legacy(stream.read())


def _require_cpu_location(location: Any) -> None:
    if callable(location):
        storage = bytearray()
        moved = location(storage, "cpu")
        if moved is not None and moved is not storage:
            raise RuntimeError("load: map_location must leave storages on the CPU")
        return
    for target in location.values() if isinstance(location, Mapping) else [location]:
        require_cpu(target)


def _replace(path: Path, content: bytes) -> None:
    """Write `content` beside `path` and rename it into place, with the effect of an ordinary write."""
    exists = path.exists()
    if exists and not path.is_file():  # A pipe or a device cannot be replaced.
        path.write_bytes(content)
        return
    if exists and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    path = path.resolve()
    draft = path.with_name(f".specnn-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as stream:
            if exists:
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise
