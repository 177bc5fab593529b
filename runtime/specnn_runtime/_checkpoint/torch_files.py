"""The layouts of torch's files: the zip archive, its TorchScript variant, and the older stream."""

import io
import re
import zipfile
from collections import OrderedDict
from functools import cache
from typing import IO, Any

from specnn_runtime._checkpoint.pickles import PERSISTENT, Call, parse
from specnn_runtime._checkpoint.torch_storages import storage_element
from specnn_runtime._checkpoint.torch_values import Builder
from specnn_runtime._checkpoint.values import (
    EXPANSION_ALLOWANCE,
    MAX_ENTRIES,
    MAX_EXPANSION,
    as_key,
    read_elements,
    require,
    require_shallow,
)
from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import dtype

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_COUNT_BYTES = 8
_SCRIPT_PREFIX = "__torch__."
_SCRIPT_CLASS = re.compile(
    r"^class (\w+)\(Module\):\n  __parameters__ = (.*)\n(?:  __buffers__ = (.*))?", re.M
)


class Archive:
    """The records of a zip file, which all lie in one folder."""

    def __init__(self, stream: IO[bytes]) -> None:
        size = stream.seek(0, io.SEEK_END)
        require(zipfile.is_zipfile(stream), "it is truncated or damaged: the zip archive has no index")
        self._zip = zipfile.ZipFile(stream)
        records = self._zip.infolist()
        unpacked, limit = (
            sum(record.file_size for record in records),
            MAX_EXPANSION * size + EXPANSION_ALLOWANCE,
        )
        require(unpacked <= limit, f"it would unpack to {unpacked} bytes; the limit for its size is {limit}")
        inside = all(0 <= r.header_offset <= size - r.compress_size for r in records)
        require(inside, "it is damaged: a record lies outside the file")
        self.records = {record.filename.partition("/")[2]: record for record in records}
        # torch can be told to compute no checksums, and then writes zeros.
        if not any(record.CRC for record in records):
            for record in records:
                record.CRC = None  # type: ignore[assignment]
        self._order = ">" if "byteorder" in self.records and self.read("byteorder") == b"big" else "<"

    def read(self, name: str) -> bytes:
        with self._open(name) as opened:
            return opened.read(self.records[name].file_size)

    def read_storage(self, key: str, element: dtype) -> Array:
        with self._open(f"data/{key}") as opened:
            nbytes = self.records[f"data/{key}"].file_size
            require(nbytes % element.itemsize == 0, "it is damaged: a storage ends inside an element")
            return read_elements(opened.readinto, nbytes, element, self._order)

    def _open(self, name: str) -> Any:
        require(name in self.records, f"it is damaged, or not a torch archive: it has no record {name!r}")
        record = self.records[name]
        methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        require(record.compress_type in methods, f"record {name!r} is compressed in an unsupported way")
        return self._zip.open(record)


def read_zip(stream: IO[bytes]) -> Any:
    """Read what `torch.save` writes, or the state dict in what `torch::save` or `torch.jit.save` writes."""
    archive = Archive(stream)
    root = parse(io.BytesIO(archive.read("data.pkl")))
    builder = Builder(archive.read_storage)
    return _script_state(root, archive, builder) if _is_script(root) else builder.build(root)


def _is_script(node: Any) -> bool:
    return isinstance(node, Call) and node.function.startswith(_SCRIPT_PREFIX)


def _script_state(root: Call, archive: Archive, builder: Builder) -> dict[str, Any]:
    """Only a class's source tells its parameters and buffers from other attributes. It is read as text."""

    @cache
    def declared(module: str) -> dict[str, list[str]]:
        name = f"code/{module.replace('.', '/')}.py"
        classes = _SCRIPT_CLASS.findall(archive.read(name).decode())
        return {cls: re.findall(r'"([^"]*)"', parameters + buffers) for cls, parameters, buffers in classes}

    state: dict[str, Any] = OrderedDict()
    pending, visits = [(root, "", 0)], 0
    while pending:
        node, prefix, depth = pending.pop()
        module, _, cls = node.function.rpartition(".")
        if cls not in declared(module):  # A helper object, not a module.
            continue
        require(getattr(node.state, "function", None) == "builtins.dict", f"{cls} restores itself with code")
        attributes = {as_key(name): value for name, value in node.state.pairs()}
        visits += len(attributes)
        require_shallow(depth)
        require(visits <= MAX_ENTRIES, f"its modules have more than the limit of {MAX_ENTRIES} attributes")
        for name in declared(module)[cls]:
            if attributes[name] is not None:
                state[prefix + name] = builder.build(attributes[name]).detach()
        children = [
            (child, f"{prefix}{name}.", depth + 1) for name, child in attributes.items() if _is_script(child)
        ]
        pending += reversed(children)
    return state


def read_legacy(stream: IO[bytes]) -> Any:
    """Read five pickles (a mark, a version, the platform, the value, the storages' order), then storages."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    require(parse(stream) == _LEGACY_MAGIC, "it is a plain pickle, not a file that torch.save wrote")
    _version, _platform, root, order = (parse(stream) for _ in range(4))
    widths, places = _storage_widths(root), {}
    for key in order.items:
        start = stream.tell() + _COUNT_BYTES
        nbytes = int.from_bytes(stream.read(_COUNT_BYTES), "little") * widths[as_key(key)]
        require(start + nbytes <= size, f"it is truncated: it has {size} bytes and needs {start + nbytes}")
        places[key] = start, nbytes
        stream.seek(start + nbytes)

    def read_storage(key: str, element: dtype) -> Array:
        start, nbytes = places[key]
        stream.seek(start)
        return read_elements(stream.readinto, nbytes, element)  # type: ignore[attr-defined]

    return Builder(read_storage).build(root)


def _storage_widths(root: Any) -> dict[str, int]:
    """Return the bytes per element of every storage, which the stream gives only inside the value."""
    widths, pending, seen = {}, [root], set()
    while pending:
        node = pending.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, tuple):
            pending += node
        elif isinstance(node, Call) and node.function != PERSISTENT:
            pending += [node.arguments, node.state, *node.items]
        elif isinstance(node, Call) and node.arguments[0] == "storage":
            widths[as_key(node.arguments[2])] = storage_element(node.arguments[1]).itemsize
    return widths
