"""Programs written for torch. `python programs.py FILE` pickles what each returns, or how it failed."""

import collections
import dataclasses
import hashlib
import io
import pickle
import sys
import traceback
import zlib
from importlib import metadata, util
from pathlib import Path
from unittest import mock

import numpy as np

# Beside torch's CPU build it cannot be imported, and transformers would try.
sys.modules["torchvision"] = None

import torch  # noqa: E402
from torch.utils import _pytree as pytree  # noqa: E402

PROGRAMS = {}
TINY = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
Point = collections.namedtuple("Point", "x y")


def program(function):
    PROGRAMS[function.__name__] = function


def noise(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape, np.float32))


def raised(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return error


def reloaded(kind, config):
    """A model with the same weights on either library, which went through the disk and the meta device."""
    model = kind.from_config(config)
    for name, parameter in model.named_parameters():
        parameter.data.copy_(noise(*parameter.shape, seed=zlib.crc32(name.encode())) / 3)
    model.save_pretrained(config.model_type)
    return kind.from_pretrained(config.model_type)


@program
def bert_with_padding_and_gradients():
    from transformers import AutoModelForMaskedLM, BertConfig

    model = reloaded(AutoModelForMaskedLM, BertConfig(vocab_size=30, **TINY))
    ids = torch.tensor([[2, 5, 7, 9], [4, 3, 0, 0]])
    output = model(ids, attention_mask=ids.ne(0).long(), labels=ids)
    output.loss.backward()
    return output.logits, model.get_input_embeddings().weight.grad


@program
def llama_generating():
    from transformers import AutoModelForCausalLM, LlamaConfig

    model = reloaded(AutoModelForCausalLM, LlamaConfig(vocab_size=30, num_key_value_heads=1, **TINY))
    settings = {"max_new_tokens": 4, "num_beams": 2, "output_logits": True, "return_dict_in_generate": True}
    output = model.generate(torch.tensor([[1, 8, 6]]), **settings)
    return output.sequences, output.logits


@program
def discovery():
    found = [util.find_spec(name) is not None for name in ("torch", "torch.nn.functional", "torch.absent")]
    return found, metadata.version("torch") == torch.__version__, "AdamW" in torch.optim.__dict__


@program
def versions():
    version = torch.__version__
    return version >= "2.4", version > "2.13.0", version < (2, 14), version <= "2.9.1+cpu", version[:6]


@program
def printed_names():
    ones = torch.ones(2, dtype=torch.float64)
    return [*map(str, (torch.float32, ones.shape, ones, ones.type(), torch.channels_last, torch.strided))]


@program
def layers_notice_a_replaced_function():
    with mock.patch("torch.nn.init.kaiming_uniform_", lambda weight, **_: weight.data.fill_(3)):
        filled = torch.nn.Linear(2, 1).weight
    return filled, torch.nn.Linear(2, 1).weight.abs().max() < 1


@dataclasses.dataclass
class Settings:
    weight: torch.Tensor


@program
def checkpoints():
    torch.save({"half": noise(3).bfloat16()}, "half.pt")
    stream = io.BytesIO()
    torch.save([Settings(noise(2)), torch.nn.LayerNorm(2)], stream)
    refusal = raised(torch.load, io.BytesIO(stream.getvalue()))
    settings, layer = torch.load(io.BytesIO(stream.getvalue()), weights_only=False)
    kept = str(torch.load("half.pt")["half"].dtype)
    is_zip = Path("half.pt").read_bytes().startswith(b"PK")
    return kept, is_zip, isinstance(refusal, pickle.UnpicklingError), layer(settings.weight)


@program
def downloads():
    torch.save({"weight": noise(2)}, "source.pth")
    digest = hashlib.sha256(Path("source.pth").read_bytes()).hexdigest()[:8]
    torch.hub.set_dir("hub")
    url, options = Path("source.pth").resolve().as_uri(), {"check_hash": True, "progress": False}
    wrong = raised(torch.hub.load_state_dict_from_url, url, file_name="net-00.pth", **options)
    torch.hub.load_state_dict_from_url(url, file_name=f"net-{digest}.pth", **options)
    Path("source.pth").unlink()
    cached = torch.hub.load_state_dict_from_url(url, file_name=f"net-{digest}.pth")
    return type(wrong), cached["weight"], len([*Path("hub/checkpoints").iterdir()])


@program
def trees():
    pytree.register_pytree_node(
        Settings, lambda node: ([node.weight], None), lambda parts, _: Settings(*parts)
    )
    tree = {"b": [1, Point(2, None)], "a": collections.deque([(3.5,)], 4), "c": Settings(torch.Size([5]))}
    leaves, spec = pytree.tree_flatten(tree)
    return [
        repr(leaves),
        pytree.tree_unflatten(leaves, spec) == tree,
        repr(pytree.tree_map_only(int, lambda leaf: -leaf, tree)),
        repr(pytree.tree_map(lambda *pair: pair, {"a": 1, "b": 2}, {"b": [3], "a": 4})),
        type(raised(pytree.tree_unflatten, leaves[1:], spec)),
        type(raised(pytree.tree_map, max, [1, 2], (1, 2))),
    ]


@program
def operators_written_in_python():
    @torch.library.custom_op("trial::scale", mutates_args=())
    def scale(input: torch.Tensor, factor: float = 2.0) -> torch.Tensor:
        return input * factor

    input = noise(3).requires_grad_()
    without_gradient = raised(scale(input).sum().backward)
    scale.register_fake(lambda input, factor=2.0: input.new_empty(7))
    scale.register_autograd(
        lambda ctx, grad: (grad * ctx.factor * 10, None),
        setup_context=lambda ctx, inputs, output: setattr(ctx, "factor", inputs[1]),
    )
    torch.ops.trial.scale(input, factor=3.0).sum().backward()
    library = torch.library.Library("trial", "FRAGMENT")
    library.define("twice(Tensor input) -> Tensor")
    library.impl("twice", lambda input: input + input, "CPU")
    fake = torch.ops.trial.scale.default(input.detach().to("meta"))
    twice = torch.ops.trial.twice(noise(2))
    return type(without_gradient), input.grad, len(fake), twice, hasattr(torch.ops.trial, "absent")


@program
def lists_of_tensors():
    values, others = [noise(2, 2), noise(3)], [noise(2, 2, seed=1), noise(3, seed=2)]
    torch._foreach_add_(values, others, alpha=0.5)
    torch._foreach_addcmul_(values, others, others, [2, 3])
    torch._foreach_addcdiv_(values, others, others, torch.tensor([1.0, -1.0]))
    torch._foreach_lerp_(values, others, 0.25)
    torch._foreach_maximum_(values, -0.5)
    results = torch._foreach_norm(values), torch._foreach_norm(values, 1), torch._foreach_pow(2.0, values)
    return values, results, type(raised(torch._foreach_mul, values, others[:1]))


@program
def masked_reductions():
    values, mask = noise(3, 5), noise(3, 5, seed=3) > -0.5
    names = ("sum", "mean", "var", "std")
    return [getattr(torch.masked, name)(values, 1, mask=mask, keepdim=True) for name in names]


@program
def checks_and_marks():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    with sdpa_kernel(SDPBackend.MATH), torch.profiler.record_function("block"):
        error = raised(torch._check_with, ValueError, False, lambda: "too short")
    return repr(error), torch.sym_max(2, 3), torch.onnx.is_in_onnx_export(), torch.xpu.is_available()


@program
def resized_bytes():
    image = (noise(1, 3, 23, 31) * 90 + 128).clamp(0, 255).to(torch.uint8)
    rules = [
        {"mode": mode, "antialias": smooth} for mode in ("bilinear", "bicubic") for smooth in (False, True)
    ]
    rules += [{"mode": "lanczos", "antialias": True}, {"mode": "bicubic", "align_corners": True}]
    resize = torch.nn.functional.interpolate
    return [resize(image, size, **rule) for size in [(9, 14), (40, 31), (5, 77)] for rule in rules]


@program
def attributes_of_tensors():
    old, new = torch.nn.Parameter(noise(2)), torch.nn.Parameter(noise(3))
    remade = torch.nn.Parameter(old.to("meta"), **vars(old))
    old.note = "kept"
    new.__dict__.update(old.__dict__)
    remade.__dict__ = {"other": 1}
    return new, new.note, [*vars(new)], remade.is_meta, remade.other, pickle.loads(pickle.dumps(vars(old)))


@program
def real_tensors_under_the_meta_device():
    values, positions = noise(4), torch.tensor([2, 0])
    with torch.device("meta"):
        return values[positions], values[[1, 3]], values[values > 0]


@program
def private_helpers():
    from torch.utils.checkpoint import get_device_states

    with torch._tensor_str.printoptions(precision=1):
        short = repr(noise(2))
    shares = torch._sample_dirichlet(torch.ones(2, 3))
    return (
        short,
        repr(noise(2)),
        shares.sum(1),
        get_device_states(shares),
        torch.get_deterministic_debug_mode(),
    )


def fail_on_the_last(rank, count):
    Path(f"rank{rank}").touch()
    if rank == count - 1:
        raise KeyError("the last")


@program
def processes():
    start = torch.multiprocessing.start_processes
    start(fail_on_the_last, (3,), nprocs=2, start_method="fork")
    ranks = sorted(path.name for path in Path().glob("rank*"))
    error = raised(start, fail_on_the_last, (2,), nprocs=2, start_method="fork")
    return ranks, type(error).__name__, "KeyError: 'the last'" in str(error)


def plain(value):
    if isinstance(value, torch.Tensor):
        return value.detach().numpy()
    return [*map(plain, value)] if isinstance(value, list | tuple) else value


if __name__ == "__main__":
    results = {}
    for name, function in PROGRAMS.items():
        try:
            results[name] = plain(function())
        except Exception:
            results[name] = RuntimeError(traceback.format_exc())
    results["has libtorch"] = "libtorch" in Path("/proc/self/maps").read_text()
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))
