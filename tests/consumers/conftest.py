import pytest
import torch
from transformers import dynamic_module_utils


@pytest.fixture(autouse=True)
def _one_thread():
    """Tiny models run slower on several."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(autouse=True)
def _own_modules_cache(tmp_path_factory, monkeypatch):
    """Keep the code of the folders that tests load out of the user's cache."""
    folder = str(tmp_path_factory.getbasetemp() / "modules")
    monkeypatch.setenv("HF_MODULES_CACHE", folder)
    monkeypatch.setattr(dynamic_module_utils, "HF_MODULES_CACHE", folder)
