import os
import sys

import pytest
from hypothesis import HealthCheck, settings

# Set before the runtime is imported, so that every kernel is compiled with bounds checks.
os.environ.setdefault("SPECNN_CHECK_BOUNDS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def without_detours_afterwards():
    """The first subclass of Tensor reroutes every function. Each file starts as a new program does."""
    yield
    overriding = sys.modules.get("specnn_runtime._tensor.overriding")
    if overriding and overriding._in_use:
        for function in overriding._functions:
            original = function.__kwdefaults__["_route"].args[1]
            function.__code__, function.__kwdefaults__ = original.__code__, original.__kwdefaults__
        overriding._overriding_types.clear()
        overriding._in_use = False


@pytest.fixture(autouse=True)
def with_subnormals():
    """Loading what torch.compile has built can switch subnormal numbers off, for every test after it."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)
