"""`specnn torch-wheel`."""

import base64
import hashlib
import zipfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from specnn_runtime._standin.activation import IMPORT_ROOT, VERSION

_INFO = f"torch-{VERSION}.dist-info"
_WHEEL = b"Wheel-Version: 1.0\nGenerator: specnn\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write the wheel")


def run(arguments: Namespace) -> int:
    names = ("torch/__init__.py", f"{_INFO}/METADATA", f"{_INFO}/top_level.txt")
    files = {name: (IMPORT_ROOT / name).read_bytes() for name in names} | {f"{_INFO}/WHEEL": _WHEEL}
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{_INFO}/RECORD"] = "".join([*record, f"{_INFO}/RECORD,,\n"]).encode()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    path = arguments.folder / f"torch-{VERSION}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # It has a fixed date, so the wheel is the same every time.
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content)
    print(path)
    return 0


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
