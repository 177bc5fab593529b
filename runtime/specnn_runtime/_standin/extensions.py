"""Refuses extension modules that are linked to libtorch, which would take our tensors for its own."""

import mmap
import struct
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from types import ModuleType
from typing import NoReturn

_TORCH_LIBRARIES = (b"libtorch", b"libc10")
_ELF_64_LITTLE = b"\x7fELF\x02\x01"
_SECTION = struct.Struct("<4xI16xQQI20x")  # Its type, offset, size and linked section.
_DYNAMIC_SECTION, _NEEDED_TAG = 6, 1


def refusal(name: str) -> str:
    return f"{name} is compiled against libtorch, and cannot work while specnn is standing in for torch"


def _needed_libraries(image: mmap.mmap) -> Iterator[bytes]:
    start, count = struct.unpack_from("<40xQ12xH", image)
    sections = [*_SECTION.iter_unpack(image[start : start + count * _SECTION.size])]
    for kind, offset, size, link in sections:
        if kind == _DYNAMIC_SECTION:
            for tag, value in struct.iter_unpack("<qQ", image[offset : offset + size]):
                if tag == _NEEDED_TAG:
                    name = sections[link][1] + value
                    yield image[name : image.find(b"\0", name)]


def links_to_torch(path: str) -> bool:
    with open(path, "rb") as file:
        if file.read(len(_ELF_64_LITTLE)) != _ELF_64_LITTLE:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
            return any(name.startswith(_TORCH_LIBRARIES) for name in _needed_libraries(image))


class _CheckingLoader(ExtensionFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        if links_to_torch(self.path):
            raise ImportError(refusal(spec.name), name=spec.name, path=self.path)
        return super().create_module(spec)


class _CheckingFinder:
    """Finds what Python's own path finder finds."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and isinstance(spec.loader, ExtensionFileLoader):
            spec.loader = _CheckingLoader(name, spec.loader.path)
        return spec


def refuse_extensions_of_torch() -> None:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _CheckingFinder())


def load_library(path: object) -> NoReturn:
    """Raise OSError, as torch does for a library that cannot be loaded."""
    raise OSError(refusal(str(path)))
