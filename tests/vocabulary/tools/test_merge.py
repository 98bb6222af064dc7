import pytest
from tokenizers import Tokenizer, models
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer, extend, merge, verify
from tests import tiny
from tests.vocabulary.cases import BASES, corpus, ids, length

DONORS = [tiny.byte_level, tiny.sentencepiece_bpe, tiny.unigram, tiny.wordpiece]


@pytest.mark.parametrize("donor", DONORS)
@pytest.mark.parametrize("kind", BASES)
def test_any_donor_shortens_its_language_and_keeps_the_promises(kind, donor):
    base = BASES[kind]()
    tok = merge(base, donor("nl"))
    assert len(ids(tok, "springt")) < len(ids(base, "springt"))
    assert length(tok, "nl") < 0.7 * length(base, "nl")
    assert verify(tok, base, corpus=iter(tiny.TEXTS.values())).ok


@pytest.mark.parametrize("kind", BASES)
def test_donors_share_an_exact_budget(kind):
    base = BASES[kind]()
    tok = merge(base, tiny.byte_level("nl"), tiny.sentencepiece_bpe("hi"), new_tokens=40)
    assert len(tok) == len(base) + 40
    assert all(ids(tok, tiny.TEXTS[language]) != ids(base, tiny.TEXTS[language]) for language in ("nl", "hi"))
    assert verify(tok, base).ok


def test_a_donor_with_marks_in_its_words_changes_the_pattern():
    base, donor = tiny.byte_level(), tiny.sentencepiece_bpe("hi")
    tok = merge(base, donor)
    assert len(ids(tok, " नमस्ते")) == 1 < len(ids(merge(base, donor, marks=False), " नमस्ते"))
    assert ids(tok, tiny.TEXTS["en"]) == ids(base, tiny.TEXTS["en"])


def test_tokens_that_the_base_would_split_are_left_out():
    base, donor = tiny.byte_level(), tiny.sentencepiece_bpe("nl")
    assert "▁wereld!" in donor.get_vocab()
    assert "Ġwereld!" not in merge(base, donor).get_vocab()


def test_merging_an_extension_into_its_base_recovers_it():
    base = tiny.byte_level()
    grown = extend(base, corpus("nl"), new_tokens=40)
    assert merge(base, grown).get_vocab() == grown.get_vocab()


def test_a_budget_past_the_donors_says_so():
    with pytest.warns(UserWarning, match="Only 0 of the 5"):
        assert len(merge(tiny.byte_level(), tiny.byte_level(), new_tokens=5)) == len(tiny.byte_level())


@pytest.mark.parametrize("granularity", ["text", "span"])
def test_a_composite_becomes_an_ordinary_tokenizer(tmp_path, granularity):
    members = [tiny.byte_level(chat=True), tiny.sentencepiece_bpe("nl"), tiny.byte_level("fr")]
    composite = PickBestTokenizer(members, granularity=granularity)
    assert merge(composite).get_vocab() == merge(members[0], members[1:]).get_vocab()
    assert merge(members[0], composite).get_vocab() == merge(composite).get_vocab()
    composite.add_special_tokens({"pad_token": "<pad>"})
    composite.add_tokens(["uic"])
    composite.save_pretrained(tmp_path / "composite")
    merge(tmp_path / "composite").save_pretrained(tmp_path / "flat")
    flat = AutoTokenizer.from_pretrained(tmp_path / "flat")
    assert not isinstance(flat, PickBestTokenizer)
    assert (flat.chat_template, ids(flat, "<pad>")) == (tiny.CHAT_TEMPLATE, [flat.pad_token_id])
    assert not {"granularity", "fidelity", "tokenizers", "fast_tokenizer_files"} & flat.init_kwargs.keys()
    assert verify(flat, members[0]).ok


def test_refusals_name_their_cause():
    with pytest.raises(ValueError, match="nothing to merge"):
        merge(tiny.byte_level())
    with pytest.raises(ValueError, match="WordLevel tokenizer, which merge cannot"):
        merge(Tokenizer(models.WordLevel({"a": 0}, "a")), tiny.byte_level())


@pytest.mark.parametrize("kind", BASES)
def test_the_kept_corpus_keeps_its_ids(kind):
    base, donor, kept = BASES[kind](), tiny.byte_level("nl", "zh"), ["Hallo wereld, de snelle hond.", "你好"]
    free, held = merge(base, donor), merge(base, donor, keep=iter(kept))
    assert ids(held, kept) == ids(base, kept) != ids(free, kept)
    assert length(held, "nl") < length(base, "nl")
