"""transformers' own tests: what passes for a stock tokenizer passes for a composite that it leads."""

import json
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer
from tests import tiny
from tests.consumers import kit, mixins

DOCS = Path(__file__).parents[2] / "docs" / "compatibility.md"
CANNOT_APPLY = {"test_training_new_tokenizer", "test_training_new_tokenizer_with_special_tokens_change"}


# The mixins encode every token of the vocabulary, one call each, so these keep only the commonest.
def gpt2():
    real = AutoTokenizer.from_pretrained("openai-community/gpt2")
    model = json.loads(real.backend_tokenizer.to_str())["model"]
    vocab = {piece: index for piece, index in model["vocab"].items() if index < 1256}
    return type(real)(vocab={**vocab, real.eos_token: 1256}, merges=list(map(tuple, model["merges"][:1000])))


def bert():
    real = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    pieces = [
        piece
        for piece in real.convert_ids_to_tokens(range(len(real)))
        if piece.isascii() and "unused" not in piece
    ]
    kept = [piece for rank, piece in enumerate(pieces) if rank < 1000 or len(piece.removeprefix("##")) == 1]
    return type(real)(vocab={piece: index for index, piece in enumerate(kept)})


@pytest.mark.parametrize("primary", [gpt2, bert])
@pytest.mark.parametrize("mixin", ["TokenizerTesterMixin", "TokenizersBackendTesterMixin"])
def test_what_passes_for_the_stock_tokenizer_passes(mixin, primary, request, tmp_path):
    mixin, stock = getattr(mixins.fetch(request.config.cache.mkdir("transformers")), mixin), primary()
    stock.save_pretrained(tmp_path / "stock")
    others = [tiny.byte_level("en", "zh"), tiny.unigram("en", "hi"), tiny.wordpiece("en", "fr")]
    PickBestTokenizer([stock, *others]).save_pretrained(tmp_path / "composite")

    ours = mixins.run(mixin, PickBestTokenizer, tmp_path / "composite")
    rest = [name for name, outcome in ours.items() if outcome != "passed"]
    theirs = mixins.run(mixin, type(stock), tmp_path / "stock", rest)
    worse = {name for name in rest if theirs[name] == "passed"}
    print(f"{len(ours) - len(rest)} of {len(ours)} pass; {len(worse)} more pass for the stock tokenizer")
    assert not worse - CANNOT_APPLY, "\n".join(
        f"{name}: {ours[name]}" for name in sorted(worse - CANNOT_APPLY)
    )
    assert len(rest) < len(ours) / 2


@pytest.mark.parametrize("option", ["do_lower_case", "strip_accents", "tokenize_chinese_chars"])
def test_a_loading_option_changes_a_saved_composite_as_it_does_the_stock_tokenizer(option, tmp_path):
    stock, text = bert(), "The café 中文"
    stock.save_pretrained(tmp_path / "stock")
    PickBestTokenizer([stock, tiny.wordpiece()]).save_pretrained(tmp_path / "composite")
    theirs, ours = (
        AutoTokenizer.from_pretrained(tmp_path / name, **{option: False}) for name in ("stock", "composite")
    )
    assert ours.encode(text, member=0) == theirs.encode(text) != stock.encode(text)


def test_the_docs_name_each_test_that_cannot_apply():
    assert [name for name in CANNOT_APPLY if f"`{name}`" not in DOCS.read_text(encoding="utf-8")] == []


def test_retraining_points_to_train():
    with pytest.raises(NotImplementedError, match="pick-best train"):
        kit.gpt().train_new_from_iterator(kit.SENTENCES, 500)
