import pytest

import specnn
from specnn import nn


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(600)
        self.rest = nn.Sequential(nn.PReLU().requires_grad_(False), nn.AvgPool1d(2).eval())

    def forward(self, x, *, extra):
        return self.rest(self.norm(self.norm(x))), {"extra": extra}


def test_summary_lists_calls_in_order(capsys):
    specnn.summary(Twice(), specnn.ones(2, 600, 4), extra=None)
    assert capsys.readouterr().out.splitlines() == [
        "Layer                   Output shape                  Parameters",
        "----------------------------------------------------------------",
        "Twice                   ([2, 600, 2], {extra: None})       1,201",
        "  norm (BatchNorm1d)    [2, 600, 4]                        1,200",
        "  norm (BatchNorm1d)    [2, 600, 4]                        1,200",
        "  rest (Sequential)     [2, 600, 2]                            1",
        "    rest.0 (PReLU)      [2, 600, 4]                            1",
        "    rest.1 (AvgPool1d)  [2, 600, 2]                            0",
        "----------------------------------------------------------------",
        "1,201 parameters, 1,200 trainable",
    ]


def test_summary_leaves_the_model_as_it_was_even_after_an_error():
    model = Twice()
    specnn.summary(model, specnn.ones(2, 600, 4), extra=1)
    with pytest.raises(RuntimeError):
        specnn.summary(model, specnn.ones(2, 3, 4), extra=1)
    assert [module.training for module in model.modules()] == [True, True, True, True, False]
    assert model.norm.num_batches_tracked == 0
    assert not any("_hooked" in vars(module) for module in model.modules())
