"""Small versions of transformers' default configurations, by rules over the names of their settings."""

import re
from dataclasses import dataclass
from typing import Any

VOCABULARY = 512

_DEPTH = re.compile(r"(^|_)(layers?|depths?|blocks)$|^(layers_per|num_layers_|num_blocks_)")
_NOT_DEPTH = re.compile(r"(feature|select|extract|shared|nextn|mtp|dense|window|attn|out|_at|idx)_?layers?$")
_HEADS = re.compile(r"(^|_)(n_?head|heads)(_kv)?$")
_WIDTH = re.compile(r"hidden|embed|_embd|d_model|dim|width|channels|proj.*size|d_ssm|output_size|_rank$")
_INNER_WIDTH = re.compile(r"intermediate|ffn|d_ff|dff|d_inner|n_inner|mlp_dim|feed_?forward")
_NOT_WIDTH = re.compile(r"head_(dim|size)|position|num_|patch")
# Some defaults leave these open, and cannot be built until they are chosen.
_GAPS = {
    **dict.fromkeys(("num_experts_per_tok", "n_group", "topk_group", "n_shared_experts"), 2),
    **{"n_routed_experts": 8, "num_key_value_heads": 2, "head_dim": 64, "vocab_size": VOCABULARY},
    **{"pad_token_id": 0, "sliding_window": 4},
}


@dataclass(frozen=True)
class Recipe:
    """One way to shrink. Each architecture gets the first that torch can run."""

    width: int | None = None  # caps every width, and leaves two heads
    divisor: int = 1  # divides every width and the heads, which keeps their ratios
    stage_divisor: int = 1  # divides the widths that are listed stage by stage
    small_images: bool = True
    shallow: bool = True
    fills_gaps: bool = False


RECIPES = [
    Recipe(width=128, stage_divisor=4),
    Recipe(width=128, fills_gaps=True),
    Recipe(divisor=8),
    Recipe(width=256, small_images=False),
    Recipe(divisor=4, small_images=False),
    Recipe(width=128, shallow=False),
    Recipe(divisor=8, small_images=False, shallow=False),
    Recipe(small_images=False),
    Recipe(small_images=False, shallow=False),
]


def shrunk(settings: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    small = {key: _setting(str(key), value, settings, recipe) for key, value in settings.items()}
    if recipe.shallow:  # These name layers that may be gone, and have defaults.
        small = {key: value for key, value in small.items() if key != "per_layer_config"}
    depths = [key for key, value in settings.items() if _is_depth(str(key)) and type(value) is int]
    for depth in depths if recipe.shallow else ():
        # Lists with an entry for each layer keep one layer of each kind.
        lists = {key: v for key, v in small.items() if type(v) is list and len(v) == settings[depth] > 4}
        kinds = {key: list({repr(v): v for v in values}.values())[:4] for key, values in lists.items()}
        count = max([2, *map(len, kinds.values())])
        small |= {key: (values * count)[:count] for key, values in kinds.items()}
        small[depth] = min(settings[depth], count)
    return small


def _is_depth(key: str) -> bool:
    return bool(_DEPTH.search(key)) and not _NOT_DEPTH.search(key)


def _setting(key: str, value: Any, settings: dict[str, Any], recipe: Recipe) -> Any:
    if isinstance(value, dict):
        return shrunk(value, recipe)
    if isinstance(value, list | tuple):
        if key in ("hidden_sizes", "embed_dim", "embed_dims") and all(type(width) is int for width in value):
            return [width // recipe.stage_divisor for width in value]
        if key in ("depth", "depths", "num_blocks") and recipe.shallow:
            return [min(depth, 2) if type(depth) is int else depth for depth in value]
        if "token_id" in key or "suppress_tokens" in key:
            return [_setting("token_id", token, settings, recipe) for token in value]
        return list(value)
    if value is None and recipe.fills_gaps:
        return _GAPS.get(key)
    if type(value) is not int:
        return value
    if "vocab" in key:
        return min(value, VOCABULARY)
    if re.search(r"token_(id|index)$|(pad|bos|eos)_(id|index)$", key):
        return value if value < VOCABULARY else VOCABULARY - 1 - value % 199
    if re.search(r"experts_per|(?<!index_)top_?k$|moe_k$", key):
        return min(value, 2)
    if key.endswith("experts"):
        return min(value, 8)
    if key == "mamba_d_head" and recipe.width:
        return recipe.width * settings.get("mamba_expand", 2) // 2
    if key in ("n_group", "topk_group"):
        return min(value, 2)
    if key == "image_size" and recipe.small_images:
        patch = settings.get("patch_size")
        return min(value, 4 * patch if type(patch) is int and patch >= 14 else 64)
    if _HEADS.search(key):
        return min(value, 2) if recipe.width else max(1, value // recipe.divisor)
    if _INNER_WIDTH.search(key):
        return min(value, recipe.width or 256)
    if _WIDTH.search(key) and not _NOT_WIDTH.search(key) and value > 128:
        return min(value, recipe.width) if recipe.width else value // recipe.divisor
    return value
