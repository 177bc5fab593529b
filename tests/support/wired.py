from specnn import nn


class Wired(nn.Module):
    """A model whose forward pass is a function of the model and its inputs."""

    def __init__(self, wiring, **parts):
        super().__init__()
        self.wiring = wiring
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *args, **keywords):
        return self.wiring(self, *args, **keywords)
