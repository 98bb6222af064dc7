import pytest

from pick_best.bulk.job import tokenize_corpus
from tests import tiny
from tests.hub.stand_in import ROUTES


@pytest.mark.parametrize(("fault", "cause"), [(404, "the Hub answered 404"), ("drop", ".+")])
def test_tokenize_names_a_dataset_that_it_cannot_reach(hub, tmp_path, monkeypatch, fault, cause):
    monkeypatch.setitem(ROUTES, "dataset", "GET /api/datasets/me/set")
    hub.faults["dataset"] = fault
    with pytest.raises(OSError, match=rf"^Cannot open hf:me/set \({cause}\); check its name"):
        tokenize_corpus(tiny.byte_level(), "hf:me/set", tmp_path / "out")
    assert not (tmp_path / "out").exists()
