"""`as_torch`, which puts a folder first on the import path.

The folder holds a package called torch and its metadata, as an installer would leave them. So whatever looks
for torch finds it there, in any process that has the same path.
"""

import importlib
import os
import sys
from pathlib import Path

IMPORT_ROOT = Path(__file__).with_name("import-root")
VERSION = "2.13.0+specnn"


def as_torch() -> None:
    """Make `import torch` give specnn, in this process and in the Python processes that it starts.

    Call it before anything imports torch.
    """
    imported = sys.modules.get("torch")
    if imported is not None and getattr(imported, "__version__", None) != VERSION:
        raise RuntimeError(
            f"as_torch: {imported!r} is already imported. Call specnn.as_torch() before whatever imports "
            "torch, or start the program with `specnn run`"
        )
    sys.path[:] = _first_among(sys.path)
    offer_to_children()
    importlib.import_module("torch")


def offer_to_children() -> None:
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(_first_among(inherited.split(os.pathsep) if inherited else []))


def _first_among(folders: list[str]) -> list[str]:
    return [str(IMPORT_ROOT), *(folder for folder in folders if folder != str(IMPORT_ROOT))]
