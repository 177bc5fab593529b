"""Classify a photograph with a pretrained ResNet-18. Needs `specnn[examples]` and a 47 MB download."""

import argparse
import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

import specnn
from specnn import Tensor, nn

WEIGHTS = "timm/resnet18.a1_in1k"
# The weights come without the names of ImageNet's classes, which this model's configuration lists.
LABELS = "microsoft/resnet-50"


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample += [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]

    def forward(self, x: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (branch + self.downsample(x)).relu()


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.pool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512), Block(512, 512))
        self.fc = nn.Linear(512, 1000)

    def forward(self, x: Tensor) -> Tensor:
        x = self.pool(self.bn1(self.conv1(x)).relu())
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean((2, 3)))


def read_json(repository: str) -> dict:
    return json.loads(Path(hf_hub_download(repository, "config.json")).read_bytes())


def prepare(path: Path) -> Tensor:
    """Crop, scale and normalise a picture as the model's publisher did for testing."""
    settings = read_json(WEIGHTS)["pretrained_cfg"]
    with Image.open(path) as image:
        square = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), settings["test_input_size"][1:])
    pixels = (np.asarray(square) / 255 - settings["mean"]) / settings["std"]
    return specnn.from_numpy(pixels).float().permute(2, 0, 1).unsqueeze(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    try:
        image = prepare(parser.parse_args().image)
    except OSError as error:
        parser.error(str(error))

    model = ResNet18().eval()
    model.load(hf_hub_download(WEIGHTS, "model.safetensors"))
    with specnn.no_grad():
        chances, classes = specnn.softmax(model(image)[0], 0).topk(5)
    names = read_json(LABELS)["id2label"]
    for chance, number in zip(chances.tolist(), classes.tolist(), strict=True):
        print(f"{chance:6.1%}  {names[str(number)]}")


if __name__ == "__main__":
    main()
