"""Train one network on several processes: `mpiexec -n 2 python train_distributed.py`. Needs `specnn[mpi]`."""

import argparse

import specnn
import specnn.distributed as dist
from specnn import nn
from specnn.nn.parallel import DistributedDataParallel
from specnn.utils.data import DataLoader, DistributedSampler, TensorDataset

CLASSES, SIDE = 6, 16


def stripes(count: int) -> TensorDataset:
    """Noisy pictures of stripes, labelled by their direction."""
    labels = specnn.randint(CLASSES, (count,))
    angles, steps = labels.view(-1, 1, 1, 1) * specnn.pi / CLASSES, specnn.arange(SIDE)
    waves = steps * angles.cos() + steps.view(-1, 1) * angles.sin() + 2 * specnn.pi * specnn.rand_like(angles)
    return TensorDataset(waves.sin() + specnn.randn_like(waves), labels)


def build_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, CLASSES),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--save", metavar="PATH", help="write the trained weights here")
    arguments = parser.parse_args()

    dist.init_process_group()
    rank, ranks = dist.get_rank(), dist.get_world_size()
    specnn.manual_seed(0)  # Every rank makes the same data, and the sampler gives each its share.
    training, held_out = stripes(2048), stripes(512)
    sampler = DistributedSampler(training)
    batches = DataLoader(training, batch_size=max(1, 64 // ranks), sampler=sampler)
    model = DistributedDataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(build_model()))
    optimizer = specnn.optim.AdamW(model.parameters(), lr=0.01)
    if rank == 0:
        print(f"{ranks} ranks, each with {specnn.get_num_threads()} thread(s)")

    for epoch in range(arguments.epochs):
        sampler.set_epoch(epoch)
        total = specnn.zeros(())
        for images, labels in batches:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            total += loss.detach()
        dist.all_reduce(total, dist.ReduceOp.AVG)
        if rank == 0:
            print(f"epoch {epoch + 1}: loss {total.item() / len(batches):.3f}", flush=True)

    model.eval()
    with specnn.no_grad():
        images, labels = held_out[rank::ranks]
        correct = (model(images).argmax(1) == labels).sum()
    dist.all_reduce(correct)
    if rank == 0:
        print(f"held-out accuracy {correct.item() / len(held_out):.3f}")
        if arguments.save:
            model.module.save(arguments.save)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
