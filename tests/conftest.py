import gc
import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# As in the processes that run the methods: terms are many small objects that live long.
gc.set_threshold(100_000, 20, 20)

# Methods run in other processes, where a warning must be an error too.
os.environ["PYTHONWARNINGS"] = "error::RuntimeWarning"
