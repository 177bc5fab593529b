import pytest
import torch

import specnn


def scaler(lib):
    class Scale(lib.nn.Module):
        def forward(self, x, by=2):
            return x * by

    return Scale()


def test_forward_hooks_run_and_replace_as_in_torch():
    def observe(lib):
        module, seen = scaler(lib), []
        module.register_forward_pre_hook(lambda m, args: args[0] + 1)
        module.register_forward_pre_hook(lambda m, args: seen.append(args), prepend=True)
        module.register_forward_pre_hook(lambda m, args, kwargs: (args, {"by": 10}), with_kwargs=True)
        module.register_forward_hook(lambda m, *rest: seen.append(rest), with_kwargs=True)
        once = module.register_forward_hook(lambda m, args, output: once.remove() or -output)
        with module.register_forward_hook(lambda m, args, output: output + 5, prepend=True):
            seen.append(module(1))
        return seen, module(2)

    assert observe(specnn) == observe(torch)


def test_only_always_call_hooks_run_after_an_error():
    module, seen = scaler(specnn), []
    module.register_forward_hook(lambda *_: seen.append("plain"))
    module.register_forward_hook(lambda m, args, output: seen.append(output), always_call=True)
    with pytest.raises(TypeError):
        module(None)
    assert seen == [None]


@pytest.mark.filterwarnings("ignore:Full backward hook is firing")
@pytest.mark.parametrize("input_needs_grad", [True, False])
def test_backward_hooks_see_and_replace_gradients_as_in_torch(input_needs_grad):
    def observe(lib):
        module, seen = scaler(lib), []
        x, by = lib.ones(2, requires_grad=input_needs_grad), lib.full((2,), 3.0, requires_grad=True)

        def watch(module, grad_input, grad_output):
            seen.append(
                [[g if g is None else g.tolist() for g in side] for side in (grad_input, grad_output)]
            )
            return (grad_input[0] + 1,) if input_needs_grad else None

        module.register_full_backward_pre_hook(lambda m, grad_output: (grad_output[0] * 5,))
        module.register_full_backward_hook(watch)
        module(x, by=by).sum().backward()
        return seen, by.grad.tolist(), input_needs_grad and x.grad.tolist()

    assert observe(specnn) == observe(torch)
