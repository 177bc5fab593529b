"""Compare models in 16 bits with the same models in float32: `python half_precision.py`. Both run eagerly."""

import copy
import time
from collections.abc import Callable

import specnn
from specnn import Tensor, nn
from specnn.nn import functional as F

ROUNDS = 9


class Block(nn.Module):
    """A transformer layer, written out as models' own files write it."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.merge, self.first_norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.second_norm = nn.LayerNorm(width)

    def forward(self, states: Tensor) -> Tensor:
        parts = (layer(states).unflatten(-1, (self.heads, -1)).transpose(1, 2) for layer in self.projections)
        attended = F.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
        states = self.first_norm(states + self.merge(attended))
        return self.second_norm(states + self.mlp(states))


def transformer(words: int, width: int, heads: int, depth: int) -> nn.Sequential:
    return nn.Sequential(nn.Embedding(words, width), *(Block(width, heads) for _ in range(depth)))


# Each model, and the shapes of its batches of tokens.
CASES: dict[str, tuple[Callable[[], nn.Module], list[tuple[int, int]]]] = {
    "MiniLM's shape": (lambda: transformer(30522, 384, 12, 6), [(1, 16), (1, 128), (8, 128)]),
    "a 90M language model": (
        lambda: transformer(16384, 576, 9, 18).append(nn.Linear(576, 16384)),
        [(1, 1), (1, 64)],
    ),
}


def best_seconds(models: list[nn.Module], tokens: Tensor) -> list[float]:
    """The models take turns, so that a busy machine slows them alike."""
    best = [float("inf")] * len(models)
    for _ in range(ROUNDS):
        for place, model in enumerate(models):
            began = time.perf_counter()
            model(tokens)
            best[place] = min(best[place], time.perf_counter() - began)
    return best


@specnn.no_grad()
def main() -> None:
    print("| model | tokens | float32 | bfloat16's speed | float16's speed |\n|---|---|---|---|---|")
    for name, (build, shapes) in CASES.items():
        wide = build().eval()
        models = [wide, copy.deepcopy(wide).bfloat16(), copy.deepcopy(wide).half()]
        for shape in shapes:
            reference, *others = best_seconds(models, specnn.randint(1000, shape))
            ratios = " | ".join(f"{reference / seconds:.2f}x" for seconds in others)
            print(f"| {name} | {shape[0]} x {shape[1]} | {reference * 1e3:.1f} ms | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
