"""`torch.hub`: weights downloaded once into torch's own cache folder, which the two libraries then share."""

import hashlib
import os
import re
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from tqdm import tqdm

from specnn_runtime._standin.serialization import load

# A file named like resnet18-f37072fd.pth holds the start of its own SHA-256.
HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")
_CHUNK_BYTES = 1 << 17
_chosen: str | None = None


def _get_torch_home() -> str:
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(cache, "torch")))


def get_dir() -> str:
    return _chosen or os.path.join(_get_torch_home(), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    global _chosen
    _chosen = os.path.expanduser(d)


def download_url_to_file(url: str, dst: str, hash_prefix: str | None = None, progress: bool = True) -> None:
    """Download to `dst`, which appears only if the file is whole and its SHA-256 starts as it should."""
    target, digest = Path(dst).expanduser(), hashlib.sha256()
    with urllib.request.urlopen(url) as response, tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft, size = Path(folder, target.name), int(response.headers.get("Content-Length", 0))
        with (
            draft.open("wb") as file,
            tqdm(total=size, unit="B", unit_scale=True, disable=not progress) as bar,
        ):
            while chunk := response.read(_CHUNK_BYTES):
                digest.update(chunk)
                bar.update(file.write(chunk))
        if draft.stat().st_size < size:
            raise OSError(f"{url}: the download ended after {draft.stat().st_size} of {size} bytes")
        if not digest.hexdigest().startswith(hash_prefix or ""):
            raise RuntimeError(f"{url}: expected a SHA-256 of {hash_prefix}..., got {digest.hexdigest()}")
        draft.replace(target)


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """Load a checkpoint from the cache, or download it first. No code in it runs, whatever `weights_only`."""
    folder = Path(model_dir or os.path.join(get_dir(), "checkpoints"))
    path = folder / (file_name or os.path.basename(urllib.parse.urlparse(url).path))
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        found = HASH_REGEX.search(path.name) if check_hash else None
        download_url_to_file(url, str(path), found[1] if found else None, progress)
    return load(path, map_location)
