import os

from hypothesis import HealthCheck, settings

os.environ.setdefault("HF_HUB_DISABLE_XET", "1")
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
