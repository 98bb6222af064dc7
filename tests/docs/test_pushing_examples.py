"""The examples that push run against the stand-in for the Hub, and can reach no other address."""

import pytest

from tests.docs.cases import PUSHING
from tests.hub.fixtures import hub, unchecked  # noqa: F401


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PUSHING)
def test_the_examples_run(name, run_in_workspace, hub, unchecked, monkeypatch):  # noqa: F811
    # These two shared clients remember the endpoint that they were made with.
    monkeypatch.setattr("transformers.utils.hub._hf_api", None, raising=False)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", hub.url)
    run_in_workspace(PUSHING[name])
