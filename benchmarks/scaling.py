"""Time data-parallel training: `mpiexec -n RANKS python scaling.py`. Needs `specnn[mpi]`.

Each rank has one thread and a batch of its own. Rank 0 also trains alone, in turns, for comparison.
"""

import statistics
import time
from typing import Any

from networks import NETWORKS

import specnn
import specnn.distributed as dist
from specnn import nn

ROUNDS = 7


def step_seconds(model: Any, optimizer: Any, batch: specnn.Tensor) -> float:
    began = time.perf_counter()
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    return time.perf_counter() - began


def main() -> None:
    dist.init_process_group()
    specnn.set_num_threads(1)
    is_first, ranks = dist.get_rank() == 0, dist.get_world_size()
    images, tokens = specnn.randn(16, 3, 96, 96), specnn.randint(30000, (8, 128))
    cases = {
        "ResNet-18": (NETWORKS["ResNet-18"](), images),
        "ResNet-18 with SyncBatchNorm": (
            nn.SyncBatchNorm.convert_sync_batchnorm(NETWORKS["ResNet-18"]()),
            images,
        ),
        "MiniLM": (NETWORKS["MiniLM"](), tokens),
    }
    if is_first:
        print(f"| network, and each rank's batch | step alone | step on {ranks} ranks | samples per second |")
        print("|---|--:|--:|--:|")
    for name, (network, batch) in cases.items():
        single, shared = NETWORKS[name.split()[0]](), nn.parallel.DistributedDataParallel(network)
        optimizers = [specnn.optim.SGD(model.parameters(), lr=1e-3) for model in (single, shared)]
        turns = []
        for _ in range(ROUNDS):
            alone = step_seconds(single, optimizers[0], batch) if is_first else 0.0
            dist.barrier()
            turns.append((alone, step_seconds(shared, optimizers[1], batch)))
        alone, together = map(statistics.median, zip(*turns[1:], strict=True))
        if is_first:
            figures = f"{1e3 * alone:.0f} ms | {1e3 * together:.0f} ms | {ranks * alone / together:.2f}x"
            print(f"| {name}, {list(batch.shape)} | {figures} |", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
