"""A state dict that is spread over several files, with a JSON index that says which holds what."""

import json
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import IO, Any

from specnn_runtime._checkpoint.values import MAX_HEADER_BYTES, require


def read_index(stream: IO[bytes], folder: Path, read_shard: Callable[[Path], Any]) -> dict[str, Any]:
    """Return the tensors in the index's order, then any others that its shards hold."""
    places = json.loads(stream.read(MAX_HEADER_BYTES)).get("weight_map")
    require(isinstance(places, dict), "it is JSON, but not the index of a checkpoint: it has no weight_map")
    files = list(dict.fromkeys(places.values()))
    for file in files:
        inside = not PurePath(file).anchor and ".." not in PurePath(file).parts
        require(inside, f"its shard {file!r} is outside its folder")
        require((folder / file).is_file(), f"its shard {file!r} is missing")
    state, found = dict.fromkeys(places), set()
    for file in files:
        shard = read_shard(folder / file)
        require(isinstance(shard, dict), f"its shard {file!r} does not hold a state dict")
        for name, tensor in shard.items():
            if places.get(name, file) == file:
                state[name] = tensor
                found.add(name)
    for name, file in places.items():
        require(name in found, f"its shard {file!r} lacks {name!r}")
    return state
