import os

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
