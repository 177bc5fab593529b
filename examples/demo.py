"""Run the core modules, all generated from specs, forward and backward."""

import specnn
from specnn import nn


def main() -> None:
    specnn.manual_seed(0)
    model = nn.Sequential(
        nn.BatchNorm2d(nn.BatchNorm2dOptions(4).eps(1e-3)),
        nn.PReLU(4),
        nn.LocalResponseNorm(3, alpha=0.1),
        nn.Dropout2d(0.2),
        nn.AvgPool2d(2),
        nn.Unfold(3, padding=1),
        nn.Fold((16, 16), 3, padding=1),
    )
    model.pretty_print()
    print("\n")

    images = specnn.randn(8, 4, 32, 32)
    specnn.summary(model, images)

    print("\nLearning to output a constant:")
    optimizer = specnn.optim.Adam(model.parameters(), lr=0.05)
    for step in range(1, 31):
        optimizer.zero_grad()
        loss = (model(images) - 5).square().mean()
        loss.backward()
        optimizer.step()
        if step == 1 or step % 10 == 0:
            print(f"step {step:2}  loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
