import functools
import shutil
import sys

import pytest

import pick_best
from tests.docs import workspace

TRAIN_TOKENS = 200


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """Made before a test closes the network, since the real tokenizers may need a download."""
    tiny, real = tmp_path_factory.mktemp("tiny"), tmp_path_factory.mktemp("real")
    workspace.write_tiny(tiny)
    workspace.write_real(real)
    return tiny, real


@pytest.fixture
def run_in_workspace(inputs, tmp_path, monkeypatch):
    """A function that fills the working folder for a case, and runs the case there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / ".datasets")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / ".hub"))
    adapt_model = pick_best.adapt_model

    @functools.wraps(adapt_model)
    def adapt_briefly(*arguments, **options):
        budget = {"train_tokens": TRAIN_TOKENS} if options.get("corpus") else {}
        return adapt_model(*arguments, **options | budget)

    def run(case):
        tiny, real = inputs
        made_by_case = [name for name in workspace.EARLIER_RESULTS if f"-o {name}" in case.code]
        shutil.copytree(tiny, tmp_path, ignore=shutil.ignore_patterns(*made_by_case), dirs_exist_ok=True)
        if case.needs_real_tokenizers:
            for repo in real.glob("*/*"):
                shutil.rmtree(stand_in := tmp_path / repo.relative_to(real))
                shutil.copytree(repo, stand_in)
        case.run()

    monkeypatch.setattr(sys.modules[adapt_model.__module__], "adapt_model", adapt_briefly)
    return run
