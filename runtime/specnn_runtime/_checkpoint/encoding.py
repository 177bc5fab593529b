"""Our encoding: a safetensors file whose metadata says how its tensors nest among plain values.

Tensors are named by their dotted path, so a flat state dict is an ordinary safetensors file.
"""

import base64
import io
import json
import math
import zlib
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import IO, Any

import numpy as np

from specnn_runtime._checkpoint.values import (
    MAX_HEADER_BYTES,
    CheckpointError,
    as_key,
    chunks,
    loaded_dtype,
    loaded_tensor,
    named_dtype,
    naturals,
    on_meta,
    read_elements,
    require,
    require_shallow,
)
from specnn_runtime._checkpoint.version import FORMAT_VERSION
from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import Parameter, Size, Tensor, device, dtype, dtypes
from specnn_runtime._tensor.withheld import meta_array

_METADATA = "__metadata__"
_OUR_KEY = "specnn"
_LENGTH_BYTES = 8
_ELEMENTS = {element._code: name for name, element in dtypes.BY_NAME.items()}
# Subclasses come before their bases, since the first match names a value.
_MAPPINGS: dict[str, Any] = {"ordered_dict": OrderedDict, "counter": Counter, "dict": dict}
_COLLECTIONS: dict[str, Any] = {"size": Size, "tuple": tuple, "set": set}
_compact = partial(json.dumps, separators=(",", ":"))


def encode(root: Any) -> Callable[[IO[bytes]], None]:
    """Return a function that writes the file. What cannot be saved raises before that.

    The library's writer needs a contiguous copy of every tensor, and for a stream the whole file in memory.
    """
    arrays: dict[str, Array] = {}
    structure = _describe(root, (), arrays)
    # With the widest elements first, every tensor is aligned.
    arrays = dict(sorted(arrays.items(), key=lambda item: -item[1].itemsize))
    checksums = {name: (array.shape, _pass_on(array, len)) for name, array in arrays.items()}
    note = {"version": FORMAT_VERSION, "crc32": _checksum(structure, checksums), "root": structure}
    header = _header(arrays, note)

    def write(stream: IO[bytes]) -> None:
        stream.write(len(header).to_bytes(_LENGTH_BYTES, "little") + header)
        for name, array in arrays.items():
            if _pass_on(array, stream.write) != checksums[name][1]:
                raise RuntimeError(f"save: {name!r} was changed while it was being saved")

    return write


def _pass_on(array: Array, write: Callable[[bytes], object]) -> int:
    """Hand an array's bytes to `write`, and return their checksum."""
    checksum = 0
    for chunk in chunks(array):
        write(chunk)
        checksum = zlib.crc32(chunk, checksum)
    return checksum


def _header(arrays: dict[str, Array], note: dict[str, Any]) -> bytes:
    # accelerate and transformers refuse metadata that names no format.
    entries: dict[str, Any] = {_METADATA: {"format": "pt", _OUR_KEY: _compact(note)}}
    codes, end = {element: code for code, element in _ELEMENTS.items()}, 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        entries[name] = {"dtype": codes[array.dtype.name], "shape": array.shape, "data_offsets": [start, end]}
    header = _compact(entries).encode()
    require(len(header) <= MAX_HEADER_BYTES, "its header is too large; keep long runs of numbers in tensors")
    return header + b" " * (-len(header) % _LENGTH_BYTES)


def decode(stream: IO[bytes]) -> Any:
    """Return what a safetensors file holds: our nested values, or anybody's flat dictionary.

    Each tensor is read straight into its own memory. The library's NumPy reader lacks bfloat16, and its
    raw one needs the whole file in memory besides.
    """
    size = stream.seek(0, io.SEEK_END)
    entries = _read_header(stream, size)
    note = json.loads((entries.pop(_METADATA, None) or {}).get(_OUR_KEY, "null"))
    if note is not None:
        require(
            1 <= note["version"] <= FORMAT_VERSION,
            f"it is in format version {note['version']}, and this specnn reads up to {FORMAT_VERSION}",
        )
    layout = _layout(entries, stream.tell(), size)
    if note is None and on_meta.get():
        outlines = {name: meta_array(shape, loaded_dtype(element)) for name, element, shape, _ in layout}
        return {name: Tensor._wrap(outlines[name]) for name in sorted(outlines)}
    arrays, checksums, checksum = {}, {}, 0

    def read_into(raw: Array) -> int:
        nonlocal checksum
        length = stream.readinto(raw)  # type: ignore[attr-defined]
        if note is not None:
            checksum = zlib.crc32(raw.data, checksum)
        return length

    for name, element, shape, length in layout:
        checksum = 0
        arrays[name] = read_elements(read_into, length, element).reshape(shape)
        checksums[name] = shape, checksum
    if note is None:
        return {name: loaded_tensor(arrays[name]) for name in sorted(arrays)}
    require(_checksum(note["root"], checksums) == note["crc32"], "it is damaged: its checksum does not match")
    return _rebuild(note["root"], arrays, 0)


def _read_header(stream: IO[bytes], size: int) -> dict[str, Any]:
    stream.seek(0)
    length = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
    require(length <= MAX_HEADER_BYTES, f"its header claims {length} bytes; the limit is {MAX_HEADER_BYTES}")
    require(_LENGTH_BYTES + length <= size, f"it is truncated: it ends inside its header, at byte {size}")
    return json.loads(stream.read(length))


def _layout(entries: dict[str, Any], start: int, size: int) -> list[tuple[str, dtype, list[int], int]]:
    """Return each tensor's name, dtype, shape and bytes, in order, if together they exactly fill the file."""
    layout, end = [], 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        element, shape = named_dtype(_ELEMENTS.get(entry["dtype"], entry["dtype"])), entry["shape"]
        length = math.prod(naturals(tuple(shape))) * element.itemsize
        require(entry["data_offsets"] == [end, end + length], f"it is damaged: {name!r} is out of place")
        layout.append((name, element, shape, length))
        end += length
    require(start + end <= size, f"it is truncated: it has {size} of {start + end} bytes")
    require(start + end == size, f"it is damaged: {size - start - end} bytes follow its last tensor")
    return layout


def _checksum(structure: Any, tensors: Mapping[str, tuple[Any, int]]) -> int:
    """Cover the structure and each tensor's name, shape and own checksum, in the order of names."""
    return zlib.crc32(json.dumps([structure, sorted(tensors.items())]).encode())


def _describe(value: Any, path: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """Return JSON for `value`, moving its arrays to `arrays`. Whatever JSON lacks is `{kind: content}`."""
    require_shallow(len(path))
    if isinstance(value, Tensor):
        kind = "parameter" if isinstance(value, Parameter) else "tensor"
        return {kind: [_set_aside(value._read_out("save"), path, arrays), value.requires_grad]}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.name in dtypes.BY_NAME:
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: [_set_aside(value, path, arrays), value.dtype.name]}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        kind = next((name for name, cls in _MAPPINGS.items() if isinstance(value, cls)), "dict")
        return {
            kind: [
                [_describe(as_key(key), path, arrays), _describe(item, (*path, key), arrays)]
                for key, item in value.items()
            ]
        }
    if isinstance(value, list | tuple | set):
        members = map(as_key, value) if isinstance(value, set) else value
        items = [_describe(item, (*path, place), arrays) for place, item in enumerate(members)]
        return next(({name: items} for name, cls in _COLLECTIONS.items() if isinstance(value, cls)), items)
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, dtype):
        return {"dtype": value._name}
    if isinstance(value, device):
        return {"device": str(value)}
    where = "".join(f"[{part!r}]" for part in path)
    advice = "save its state_dict()" if hasattr(value, "state_dict") else None
    raise TypeError(
        f"save: obj{where} is a {type(value).__name__}; "
        + (advice or "a checkpoint holds tensors, numbers, strings and containers of them")
    )


def _set_aside(array: Any, path: tuple[Any, ...], arrays: dict[str, Array]) -> str:
    name = stem = ".".join(map(str, path))
    while name in arrays or name == _METADATA:
        name = f"{stem}#{len(arrays)}" if name == stem else f"{name}#"
    arrays[name] = np.asarray(array)
    return name


def _rebuild(node: Any, arrays: dict[str, Array], depth: int) -> Any:
    require_shallow(depth)
    if isinstance(node, list):
        return [_rebuild(item, arrays, depth + 1) for item in node]
    if not isinstance(node, dict):
        return node
    [(kind, content)] = node.items()
    if kind in _MAPPINGS:
        pairs = ((_rebuild(key, arrays, depth), _rebuild(item, arrays, depth + 1)) for key, item in content)
        return _MAPPINGS[kind]({as_key(key): item for key, item in pairs})
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](_rebuild(content, arrays, depth))
    match kind, content:
        case "tensor", [name, requires_grad]:
            return loaded_tensor(arrays.pop(name)).requires_grad_(requires_grad)
        case "parameter", [name, requires_grad]:
            return Parameter(loaded_tensor(arrays.pop(name)), requires_grad)
        case "array" | "scalar", [name, element]:
            array = arrays.pop(name).astype(named_dtype(element)._numpy, copy=False)
            return array if kind == "array" else array[()]
        case "bytes", _:
            return base64.b64decode(content)
        case "dtype", _:
            return named_dtype(content)
        case "device", _:
            return device(content)
    raise CheckpointError(f"it is damaged: it holds a value of the unknown kind {kind!r}")
