"""The functions that manifests make methods of Tensor."""

import inspect

import pytest

import specnn
from specnn_runtime._tensor.methods import Methods
from support.processes import output_of, start_python


def test_every_entry_names_a_function_that_then_takes_its_place():
    names = [name for name, member in vars(Methods).items() if hasattr(member, "__get__")]
    for name in {*names} - {"__dict__", "__weakref__"}:
        getattr(Methods, name)
        assert inspect.isfunction(vars(Methods)[name]) or isinstance(vars(Methods)[name], property), name
    assert specnn.Tensor.flip is specnn.flip


def test_methods_need_only_the_kit_and_load_on_first_use():
    program = """if True:
        import sys
        from specnn_runtime.kit import Tensor

        loaded = lambda: "specnn_runtime._tensor.functions.statistics" in sys.modules
        print(loaded(), (2 - Tensor([1, 2, 2])).mode().values.item(), loaded(), "specnn" in sys.modules)
    """
    assert output_of(start_python("-c", program)) == "False 0.0 True False\n"


@pytest.mark.parametrize(
    "call", [specnn.eye(2).to_sparse, specnn.sparse_coo_tensor, specnn.quantize_per_tensor]
)
def test_sparse_and_quantised_tensors_are_refused(call):
    with pytest.raises(NotImplementedError, match="specnn has no"):
        call()
