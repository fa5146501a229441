import os

from hypothesis import HealthCheck, settings

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
os.environ["RUST_BACKTRACE"] = "0"  # the reference panics on some inputs, and tracing that is slow
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")  # or load_dataset reports each call

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
