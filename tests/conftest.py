import os

import pytest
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


@pytest.fixture(scope="module")
def fast_engines_from_the_start():
    """Most tests' texts are so short that a composite would never start its fast engines."""
    from pick_best.runtime.picking import picker

    def sentence(self, text, original=picker.Picker.sentence):
        """Otherwise a composite's first text would go by arrays, and never reach the form for short texts."""
        if not picker.WORK_BEFORE_FAST_ENGINE:
            self.start_engines()
        return original(self, text)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(picker, "WORK_BEFORE_FAST_ENGINE", 0)
        patch.setattr(picker.Picker, "sentence", sentence)
        yield


@pytest.fixture(scope="session", autouse=True)
def _own_modules_cache(tmp_path_factory):
    """Keep loaded folders' code out of the user's cache. A process can have only one such cache."""
    from transformers import dynamic_module_utils

    folder = str(tmp_path_factory.getbasetemp() / "modules")
    os.environ["HF_MODULES_CACHE"] = dynamic_module_utils.HF_MODULES_CACHE = folder
