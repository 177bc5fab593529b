"""Train a small convolutional network on scikit-learn's 8x8 digits. Needs `specnn[examples]`."""

import argparse

from sklearn.datasets import load_digits
from tqdm import tqdm

import specnn
from specnn import nn
from specnn.utils.data import DataLoader, TensorDataset, random_split


def build_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(32 * 4 * 4, 10),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--save", metavar="PATH", help="write the trained weights here")
    arguments = parser.parse_args()

    specnn.manual_seed(0)
    digits = load_digits()
    images = specnn.from_numpy(digits.images).float().unsqueeze(1) / 16
    training, held_out = random_split(
        TensorDataset(images, specnn.from_numpy(digits.target).long()), [0.8, 0.2]
    )
    batches = DataLoader(training, batch_size=64, shuffle=True)

    model = build_model()
    specnn.summary(model, images[:64])
    steps = arguments.epochs * len(batches)
    optimizer = specnn.optim.AdamW(model.parameters())
    schedule = specnn.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=steps)
    with tqdm(total=steps, unit="batch") as progress:
        for epoch in range(1, arguments.epochs + 1):
            for inputs, labels in batches:
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(inputs), labels)
                loss.backward()
                optimizer.step()
                schedule.step()
                progress.set_postfix(epoch=epoch, loss=f"{loss.item():.3f}", refresh=False)
                progress.update()

    model.eval()
    with specnn.no_grad():
        correct = sum((model(x).argmax(1) == y).sum().item() for x, y in DataLoader(held_out, batch_size=256))
    print(f"held-out accuracy {correct / len(held_out):.3f}")
    if arguments.save:
        model.save(arguments.save)


if __name__ == "__main__":
    main()
