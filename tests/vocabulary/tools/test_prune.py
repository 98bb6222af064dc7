import re

import numpy as np
import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from pick_best import PickBestTokenizer, extend, prune, verify
from pick_best.vocabulary.base import load
from tests import tiny

EN, FR, NL, HI, ZH = tiny.TEXTS.values()
ORDINARY = {
    "byte-level": lambda: tiny.byte_level("en", "nl", "hi", nfc=True, chat=True),
    "sentencepiece": lambda: tiny.sentencepiece_bpe("en", "nl", "hi"),
    "legacy": lambda: tiny.sentencepiece_bpe("en", "nl", "hi", legacy=True),
    "unigram": lambda: tiny.unigram("en", "nl", "hi"),
    "wordpiece": lambda: tiny.wordpiece("en", "nl", "hi", lowercase=False),
}


def least(tokenizer):
    with pytest.raises(ValueError, match="must keep") as refusal:
        prune(tokenizer, iter([NL]), vocab_size=1)
    return int(re.search(r"--vocab-size (\d+)", str(refusal.value))[1])


def again(tokenizer, text):
    return tokenizer.decode(tokenizer.encode(text, add_special_tokens=False))


def in_order(tokenizer):
    return tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))


def affixed(**affixes):
    backend = Tokenizer(models.BPE(unk_token="<unk>", **affixes))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    trainer = trainers.BpeTrainer(special_tokens=["<unk>"], show_progress=False, **affixes)
    backend.train_from_iterator([EN, NL], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="<unk>")


@pytest.mark.parametrize("kind", ORDINARY)
@pytest.mark.parametrize("room", [0, 1, 17])
def test_any_size_is_met_and_loses_no_text(kind, room, tmp_path):
    whole = ORDINARY[kind]()
    before, size = whole.backend_tokenizer.to_str(), least(whole) + room
    pruned = prune(whole, iter([NL]), vocab_size=size)
    assert len(pruned) == size
    assert whole.backend_tokenizer.to_str() == before
    assert in_order(pruned) == [name for name in in_order(whole) if name in pruned.get_vocab()]
    assert pruned.special_tokens_map == whole.special_tokens_map
    assert pruned.chat_template == whole.chat_template
    assert pruned.get_added_vocab().keys() == whole.get_added_vocab().keys()
    assert pruned.convert_ids_to_tokens(pruned("", "").input_ids) == whole.convert_ids_to_tokens(
        whole("", "").input_ids
    )
    pruned.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    for text in (EN, NL, HI):
        assert again(pruned, text) == again(whole, text)
        assert loaded.encode(text) == pruned.encode(text)


@pytest.mark.parametrize("kind", ORDINARY)
def test_with_room_the_corpus_keeps_its_tokens(kind):
    whole = ORDINARY[kind]()
    size = (least(whole) + len(whole)) // 2
    pruned = prune(whole, iter([NL]), vocab_size=size)
    assert pruned.tokenize(NL) == whole.tokenize(NL)
    assert len(pruned.tokenize(EN + HI)) > len(whole.tokenize(EN + HI))
    assert pruned.summary.notes == ["Every token that the corpus uses was kept."]


@pytest.mark.parametrize("kind", ["byte-level", "sentencepiece"])
def test_no_token_is_left_dead(kind):
    whole = ORDINARY[kind]()
    assert verify(prune(whole, iter([NL, HI]), vocab_size=least(whole) + 40)).ok


def test_the_commonest_word_wins_a_tight_budget():
    whole = tiny.byte_level("en", "nl")
    pruned = prune(whole, iter([" strand" * 9 + " quick"]), vocab_size=least(whole) + 6)
    assert pruned.tokenize(" strand") == whole.tokenize(" strand")
    assert len(pruned.tokenize(" quick")) > len(whole.tokenize(" quick"))
    assert "were removed, and" in pruned.summary.notes[0]


@pytest.mark.parametrize("text", ["भारत", "भा र त, 1 2 3."])
def test_spare_room_goes_to_the_corpus_script(text):
    whole = tiny.unigram("en", "hi")
    pruned = prune(whole, iter([text]), vocab_size=least(whole) + 20)
    assert not [name for name in in_order(pruned)[4:] if len(name) > 1 and re.search("[a-z]", name)]


def test_the_merge_that_really_makes_a_token_keeps_its_parts():
    vocab = {name: index for index, name in enumerate(["a", "b", "c", "ab", "bc", "abc"])}
    merges = [("b", "c"), ("a", "b"), ("ab", "c"), ("a", "bc")]
    pruned = prune(Tokenizer(models.BPE(vocab, merges)), iter(["abc"]), vocab_size=5)
    assert pruned.tokenize("abc") == ["abc"]
    assert "ab" not in pruned.get_vocab()


@pytest.mark.parametrize("affixes", [{"continuing_subword_prefix": "##"}, {"end_of_word_suffix": "</w>"}])
def test_bpe_with_affixes(affixes):
    whole = affixed(**affixes)
    pruned = prune(whole, iter([NL]), vocab_size=len(whole) - 30)
    assert pruned.tokenize(NL) == whole.tokenize(NL)
    assert "<unk>" not in pruned.tokenize(EN)


@pytest.mark.parametrize("base", [tiny.byte_level, tiny.sentencepiece_bpe])
def test_the_users_symbols_stay_whole(base):
    whole = extend(base(), iter([NL]), new_tokens=0, symbols=["café", "<x>"])
    pruned = prune(whole, iter([EN]), vocab_size=least(whole))
    assert len(pruned.tokenize("café<x>")) == len(whole.tokenize("café<x>"))
    assert again(pruned, "a café<x>") == "a café<x>"


def test_a_sentencepiece_model_is_pruned_in_step(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([EN, NL, FR]),
        model_prefix=tmp_path / "whole",
        model_type="bpe",
        vocab_size=450,
        byte_fallback=True,
        minloglevel=2,
    )
    prune(tmp_path / "whole.model", iter([NL]), vocab_size=380).save_pretrained(tmp_path / "out")
    own = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "out" / "tokenizer.model"))
    assert own.vocab_size() == 380
    for text in (NL.strip(), FR.strip(), ZH.strip()):
        assert own.encode(text) == load(tmp_path / "out").encode(text, add_special_tokens=False)


@pytest.mark.parametrize("granularity", ["span", "text"])
@pytest.mark.parametrize("kind", ORDINARY)
def test_a_composite_keeps_its_primary_and_its_corpus(kind, granularity, tmp_path):
    primary = tiny.byte_level()
    whole = PickBestTokenizer([primary, ORDINARY[kind](), tiny.byte_level("fr")], granularity=granularity)
    whole.add_special_tokens({"pad_token": "<|pad|>"})
    fingerprint, size, text = whole.fingerprint(), len(whole) - 150, "नमस्ते दुनिया"
    pruned = prune(whole, iter([text]), vocab_size=size)
    assert (len(pruned), pruned.pad_token_id, pruned.granularity) == (size, size - 1, granularity)
    assert whole.fingerprint() == fingerprint
    assert in_order(pruned)[: len(primary)] == in_order(primary)
    assert len(pruned.encode(text)) <= len(whole.encode(text))
    pruned.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    for sample in tiny.TEXTS.values():
        assert again(pruned, sample) == sample
        assert loaded.encode(sample) == pruned.encode(sample)


@pytest.fixture(scope="module")
def tight():
    whole = PickBestTokenizer(
        [tiny.byte_level(), tiny.unigram("hi", "zh"), tiny.sentencepiece_bpe("nl", "hi")]
    )
    return prune(whole, iter([HI, NL]), vocab_size=least(whole) + 25)


@given(st.lists(st.sampled_from([*HI.split(), *NL.split(), *ZH, " ", "\n"]) | st.characters(codec="utf-8")))
def test_a_tight_composite_round_trips_and_never_loses_to_its_primary(tight, parts):
    text = "".join(parts)
    assert again(tight, text) == text
    assert len(tight.encode(text)) <= len(tight.encode(text, member=0))


@pytest.mark.parametrize(
    ("primary", "options"),
    [(tiny.wordpiece, {}), (tiny.unigram, {}), (tiny.byte_level, {"granularity": "text", "fidelity": "any"})],
)
def test_a_character_stays_where_the_primary_would_not_take_it_over(primary, options):
    whole, text = PickBestTokenizer([primary(), tiny.unigram("hi", "zh")], **options), "你好世界"
    pruned = prune(whole, iter([HI]), vocab_size=least(whole))
    assert again(pruned, text).strip() == text


def test_a_size_that_is_already_met_removes_nothing():
    whole = tiny.byte_level()
    with pytest.warns(UserWarning, match="Nothing was removed"):
        assert prune(whole, iter([EN]), vocab_size=10**6).get_vocab() == whole.get_vocab()


def test_a_size_below_the_floor_is_refused_before_the_corpus_is_read():
    corpus = iter([EN, NL])
    with pytest.raises(ValueError, match="pass --vocab-size 258 or more"):
        prune(tiny.byte_level(), corpus, vocab_size=257)
    assert NL in corpus


@pytest.mark.parametrize(
    ("tokenizer", "corpus", "size", "message"),
    [
        (tiny.byte_level, [EN], 0, "whole number"),
        (tiny.byte_level, [EN], 300.5, "whole number"),
        (tiny.byte_level, [""], 300, "no text"),
        (lambda: Tokenizer(models.WordLevel({"a": 0, "b": 1}, "a")), [EN], 1, "WordLevel"),
        (lambda: PickBestTokenizer([tiny.byte_level(), tiny.unigram("hi")]), [EN], 300, "prune the primary"),
    ],
)
def test_refusals(tokenizer, corpus, size, message):
    with pytest.raises(ValueError, match=message):
        prune(tokenizer(), iter(corpus), vocab_size=size)


@pytest.mark.parametrize("granularity", ["span", "text"])
@pytest.mark.parametrize("template", ["flags", "cls and sep"])
def test_a_template_follows_tokens_that_were_added_later(granularity, template, tmp_path):
    whole = PickBestTokenizer([tiny.byte_level(), tiny.unigram("hi", "nl")], granularity=granularity)
    whole.add_special_tokens({"bos_token": "<go>"})
    if template == "flags":
        whole.add_bos_token = whole.add_eos_token = True
    else:
        ends = ("<|end|>", whole.eos_token_id), ("<go>", whole.bos_token_id)
        whole.backend_tokenizer.post_processor = processors.BertProcessing(*ends)
    size = len(whole) - 50
    pruned = prune(whole, iter([HI]), vocab_size=np.int64(size))
    pruned.save_pretrained(tmp_path)
    for result in (pruned, AutoTokenizer.from_pretrained(tmp_path)):
        assert (
            result.encode("") == [size - 1, whole.eos_token_id] == [result.bos_token_id, result.eos_token_id]
        )
    assert whole.encode("") == [size + 49, whole.eos_token_id]
