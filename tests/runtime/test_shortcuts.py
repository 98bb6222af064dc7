"""Each shortcut that only long or many texts take, against the naive reference."""

import json
import multiprocessing
import random
import sys
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from pick_best import PickBestTokenizer
from pick_best.runtime import (
    pick_best_batch,
    pick_best_engines,
    pick_best_fast,
    pick_best_memory,
    pick_best_nfc,
    pick_best_picker,
    pick_best_race,
    pick_best_rule,
    pick_best_words,
)
from pick_best.runtime.pick_best_trace import Trace
from tests import tiny
from tests.naive import Naive
from tests.runtime.cases import compose, member, prose, texts

PATTERNS = [
    *pick_best_words._KNOWN,
    *(
        pattern.replace(r"\p{L}+", pick_best_words.LETTERS_AND_MARKS)
        for pattern in pick_best_words._KNOWN[:2]
    ),
]
documents = st.lists(prose | prose | texts, max_size=12).map(" ".join)
sentences = st.text(tiny.TEXTS["zh"] + "。。。。。。 」の1\n", max_size=80)
# Letters and marks that compose, decompose, reorder and block one another.
accented = st.lists(
    prose
    | st.text(
        "ae =>न ज\u0301\u0316\u0323\u0338\u0344\u093c\u094d\u095b\u09c7\u09be"
        "\u0651\u064e\u1112\u1161\u11ab\u212a\u2000é"
    ),
    max_size=6,
).map("".join)


def digits_apart():
    tokenizer = tiny.byte_level("en", "nl")
    steps = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(False)]
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


def splitting_on(pattern, *languages, nfc=False):
    tokenizer = tiny.byte_level(*languages, nfc=nfc)
    steps = [
        pre_tokenizers.Split(Regex(pattern), "isolated"),
        pre_tokenizers.ByteLevel(False, use_regex=False),
    ]
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


@pytest.fixture(scope="module")
def racers():
    return [
        member("bytes"),
        member("bytes-fr"),
        splitting_on(PATTERNS[4], "hi", "nl"),
        splitting_on(PATTERNS[2], "nl"),
        member("bytes-fr"),
    ]


@pytest.fixture
def always_race(monkeypatch):
    monkeypatch.setattr(pick_best_race, "MIN_CHARACTERS", 0)
    monkeypatch.setattr(pick_best_race, "MIN_PER_TEXT", 0)
    monkeypatch.setattr(pick_best_race, "_HEAD", 3)


@pytest.mark.parametrize("extra", ["nfc", "holes", "digits", "chinese"])
def test_abandoning_losers_changes_no_id(racers, always_race, extra):
    own = {"digits": digits_apart, "chinese": lambda: splitting_on(PATTERNS[1], "zh")}
    members = [*racers, own[extra]() if extra in own else member(extra)]
    tok, naive = PickBestTokenizer(members, granularity="text"), Naive(members, "text")

    @given(st.lists(documents | sentences, min_size=2, max_size=5))
    def check(batch):
        assert tok(batch)["input_ids"] == [naive.encode(text) for text in batch]

    check()


def test_losers_really_are_abandoned(racers, always_race, monkeypatch):
    shuffled = random.Random(0)
    batch = [
        " ".join(shuffled.choices(text.split(), k=400)) for text in tiny.TEXTS.values() for _ in range(4)
    ]
    tok, naive, read = PickBestTokenizer(racers, granularity="text"), Naive(racers, "text"), []
    encode = pick_best_fast.FastEngine.encode
    monkeypatch.setattr(
        pick_best_fast.FastEngine, "encode", lambda *call: read.extend(call[1]) or encode(*call)
    )
    assert tok(batch)["input_ids"] == [naive.encode(text) for text in batch]
    assert len("".join(read)) < 0.9 * len(racers) * len("".join(batch))


@pytest.mark.parametrize("granularity", ["text", "span"])
@pytest.mark.parametrize("last", ["bytes", "nfc"])
def test_normalizing_ahead_of_the_members_changes_no_id(granularity, last):
    members = [member("nfc"), splitting_on(PATTERNS[1], "hi", nfc=True), member(last)]
    tok, naive = PickBestTokenizer(members, granularity=granularity), Naive(members, granularity)

    @given(
        documents | accented, st.sampled_from(["e\u0301", "\u095b", " \u212a", "<|end|>\u0338"]), documents
    )
    def check(before, odd, after):
        text = before + odd + after
        encoded = tok([text, before])
        assert encoded["input_ids"] == [naive.encode(text), naive.encode(before)]
        alone = tok(text)
        assert alone["input_ids"] == encoded[0].ids == encoded["input_ids"][0]
        assert alone.word_ids() == encoded.word_ids(0)

    check()


@pytest.mark.parametrize(
    "team", [("bytes", "bytes-hi", "bytes-fr"), ("nfc", "holes"), ("holes",)], ids="+".join
)
def test_picking_once_for_each_word_changes_no_id(team, monkeypatch):
    monkeypatch.setattr(pick_best_engines, "fastokens", None)
    monkeypatch.setattr(pick_best_picker, "MIN_CHARACTERS", 0)
    members = [member(name) for name in team]
    tok = PickBestTokenizer(members, granularity="span")
    reference = Naive(members, "span") if members[1:] else members[0]

    @given(st.lists(documents, min_size=1, max_size=4))
    def check(batch):
        assert tok(batch)["input_ids"] == [reference.encode(text) for text in batch]

    check()


@pytest.mark.parametrize("pattern", [*PATTERNS, None], ids=range(len(PATTERNS) + 1))
def test_words_found_with_re_are_those_of_tokenizers(pattern):
    stock = splitting_on(pattern, "en", "hi", nfc=True) if pattern else digits_apart()
    tok = PickBestTokenizer([stock])

    @given(
        st.lists(
            documents | accented | st.text("'ſsSﬆtl \n\x01\x1c\x85\u0301\u200d²٣1a!"), min_size=1, max_size=3
        )
    )
    def check(batch):
        ours, theirs = tok(batch, return_offsets_mapping=True), stock(batch, return_offsets_mapping=True)
        assert ours == theirs
        assert [ours.word_ids(row) for row in range(len(batch))] == [row.word_ids for row in theirs.encodings]

    check()


@pytest.mark.parametrize("pattern", [r"\d{1,3}+|\D+", r"^\s|\w+|.", r"[\p{L}&&[^a]]+|.", r"\h+|."])
def test_a_pattern_that_regex_engines_read_differently_stays_with_tokenizers(pattern):
    stock = splitting_on(pattern, "en")
    text = "the 12345 thing\n the face"
    assert pick_best_fast.plan(json.loads(stock.backend_tokenizer.to_str())) is None
    assert PickBestTokenizer([stock]).encode(text) == stock.encode(text)


@pytest.mark.parametrize("granularity", ["text", "span"])
@pytest.mark.parametrize("piece", ["!", "Ġle"])
def test_a_members_control_token_that_is_an_ordinary_piece_loses_no_text(granularity, piece):
    members = [member("bytes"), tiny.byte_level("fr", "zh")]
    members[1].add_special_tokens({"pad_token": piece})
    tok, naive = PickBestTokenizer(members, granularity=granularity), Naive(members, granularity)
    batch = ["Hello!", "Bonjour tout le monde!"]
    assert tok(batch)["input_ids"] == list(map(tok.encode, batch)) == list(map(naive.encode, batch))
    assert tok.batch_decode(tok(batch)["input_ids"], skip_special_tokens=True) == batch


def test_an_added_token_that_overlaps_a_special_one_loses_to_it():
    stock = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(member("bytes").backend_tokenizer.to_str())
    )
    stock.add_tokens(["a<|"])
    assert PickBestTokenizer([stock])(["a<|end|> a<|"] * 2) == stock(["a<|end|> a<|"] * 2)


@pytest.mark.parametrize("few", [0, 10**6], ids=["arrays", "unicodedata"])
def test_normalizing_only_what_changes_gives_what_tokenizers_gives(few, monkeypatch):
    monkeypatch.setattr(pick_best_nfc, "_FEW_CHARACTERS", few)
    normalize, reference = pick_best_nfc.Normalizer([]), normalizers.NFC().normalize_str

    @given(st.lists(accented | st.text(), max_size=4))
    def check(batch):
        assert normalize(batch).texts == list(map(reference, batch))

    check()
    every = [chr(code) for code in range(0x30000) if not 0xD800 <= code < 0xE000]
    decomposed = normalizers.NFD().normalize_str(" ".join(every))
    assert normalize([" ".join(every), decomposed]).texts == [
        reference(" ".join(every)),
        reference(decomposed),
    ]


@pytest.mark.parametrize("granularity", ["text", "span"])
@pytest.mark.parametrize("pinned", [None, 1])
def test_offsets_and_words_read_off_the_ids_are_those_of_a_second_pick(granularity, pinned):
    members = [tiny.byte_level("en"), splitting_on(PATTERNS[2], "hi", "fr"), digits_apart(), member("nfc")]
    members[0].add_tokens(["  ", "ing"])
    members[1].add_tokens(["monde"])
    members[2].add_tokens(["12"])
    tok = PickBestTokenizer(members, granularity=granularity)
    tok.add_tokens(["the"])
    picker = tok._composition.picker(pinned, False)

    @given(st.lists(documents, min_size=1, max_size=3))
    def check(batch):
        encoded = tok(batch, return_offsets_mapping=True, member=pinned)
        trace = Trace(picker, pick_best_batch.Batch(batch))
        assert [list(map(list, row)) for row in encoded["offset_mapping"]] == trace.offsets(False).lists()
        assert [encoded.word_ids(row) for row in range(len(batch))] == trace.words.lists()
        alone = tok(batch[0], return_offsets_mapping=True, member=pinned)
        assert (alone["offset_mapping"], alone.word_ids()) == (
            encoded["offset_mapping"][0],
            encoded.word_ids(0),
        )

    check()


@pytest.mark.parametrize("granularity", ["text", "span"])
@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_trimmed_offsets_are_those_of_the_post_processor(granularity, prefix, side):
    primary = tiny.byte_level("en")
    primary.add_tokens(["\n\n", " x "])
    primary.backend_tokenizer.post_processor = processors.ByteLevel(
        add_prefix_space=prefix, trim_offsets=True
    )
    tok = PickBestTokenizer([primary, member("bytes-fr")], granularity=granularity, truncation_side=side)

    @given(st.lists(documents, min_size=1, max_size=3))
    def check(batch):
        encoded = tok(batch, batch[::-1], return_offsets_mapping=True, truncation=True, max_length=30)
        assert encoded["offset_mapping"] == [row.offsets for row in encoded.encodings]
        for text in batch:
            alone = tok(text, return_offsets_mapping=True)
            assert alone["offset_mapping"] == alone.encodings[0].offsets

    check()


def test_a_primarys_id_that_another_member_won_is_trimmed_once():
    tok, text = compose(("gpt2", "xlmr"), "span"), "De gordijnen in Amsterdam, fraaie foto's en een bed."
    tok.backend_tokenizer.post_processor = processors.ByteLevel(add_prefix_space=False, trim_offsets=True)
    won = [
        token for token in tok.explain(text).tokens if token.member and token.id < tok.tokenizers_offsets[1]
    ]
    assert any(token.name.startswith("Ġ") and len(token.name) > 1 for token in won)
    encoded = tok(text, return_offsets_mapping=True, add_special_tokens=False)
    for name, (start, end) in zip(encoded.tokens(), encoded["offset_mapping"], strict=True):
        if (word := name.removeprefix("Ġ")).isascii() and word.isalpha():
            assert text[start:end] == word


@pytest.mark.parametrize("granularity", ["text", "span"])
@pytest.mark.parametrize("count", [2, 6], ids=["as one text", "as a batch"])
def test_a_text_that_holds_the_separator_keeps_it(granularity, count):
    members = [member("bytes"), member("bytes-fr"), member("bytes-hi")] * 2
    tok = PickBestTokenizer(members[:count], granularity=granularity)
    naive, (first, second) = Naive(members[:count], granularity), pick_best_engines.SEPARATOR
    for batch in (["the", f"le{first}{second}monde", ""], [f"a{first}", f"{second}b"], [first + second]) * 2:
        assert tok(batch)["input_ids"] == list(map(tok.encode, batch)) == list(map(naive.encode, batch))


def test_fastokens_starts_once_there_is_enough_work_and_changes_no_id(monkeypatch):
    monkeypatch.setattr(pick_best_rule, "WORK_BEFORE_FASTOKENS", 20_000)
    tok = compose(("bytes", "holes", "nfc"), "span")
    engines = [fast.engines for fast in tok._composition.picker(None, False).engines]
    batch = [*(text[:200] for text in tiny.TEXTS.values()), "a\x04 e\u0301 <|end|>"]
    before = tok(batch)["input_ids"]
    assert list(map(tok.encode, batch)) == before and not any(own.fastokens for own in engines)
    assert tok(batch * 50)["input_ids"] == before * 50 and all(own.fastokens for own in engines)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    tok, batch = compose(("bytes", "bytes-fr"), "span"), list(tiny.TEXTS.values()) * 100
    expected = tok(batch)["input_ids"]
    assert len(pick_best_batch.blocks(pick_best_batch.Batch(batch), len("".join(batch)))) > 1
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(tok(batch)["input_ids"] != expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_another_members_token_covers_the_marks_that_were_composed_into_it():
    tok = PickBestTokenizer(
        [tiny.byte_level("en", nfc=True), tiny.byte_level("fr", nfc=True)], granularity="span"
    )
    word = next(word for word in tiny.TEXTS["fr"].split() if word.endswith("é"))
    text = " " + unicodedata.normalize("NFD", word)
    encoded = tok(text, return_offsets_mapping=True)
    assert encoded.tokens()[-1].startswith("[1]") and encoded["offset_mapping"][-1][1] == len(text)


@pytest.mark.parametrize(
    "team",
    [
        ("bytes", "unigram", "llama", "wordpiece"),
        ("nfc", "llama-legacy", "wordpiece-cased"),
        ("holes", "unigram", "llama-legacy"),
        ("gpt2", "xlmr", "smollm2"),
        ("modernbert", "t5", "bert"),
    ],
    ids="+".join,
)
def test_remembering_words_changes_no_id_with_members_of_other_families(team, monkeypatch):
    monkeypatch.setattr(pick_best_picker, "MIN_CHARACTERS", 0)
    monkeypatch.setattr(pick_best_memory, "_CAPACITY", 2000)
    tok, naive = compose(team, "span"), Naive([member(name) for name in team], "span")

    @given(st.lists(documents, min_size=1, max_size=4))
    def check(batch):
        assert tok(batch, add_special_tokens=False)["input_ids"] == list(map(naive.encode, batch))

    check()
    memory = tok._composition.picker(None, False)._memory
    tok([" ".join(map(str, range(2000)))])
    assert memory._words["1999"]
    tok(["the quick brown fox"])
    assert set(memory._words) == {"quick", "brown", "fox"}


def test_dropping_cached_words_changes_no_id(monkeypatch):
    tok, batch, started = compose(("bytes", "bytes-fr"), "span"), list(tiny.TEXTS.values()), []
    expected, start = tok(batch)["input_ids"], pick_best_engines.fastokens.Tokenizer.from_json_str
    spy = SimpleNamespace(from_json_str=lambda spec: started.append(spec) or start(spec))
    monkeypatch.setattr(pick_best_engines, "fastokens", SimpleNamespace(Tokenizer=spy))
    monkeypatch.setattr(pick_best_engines, "_CACHE_LIFE", 10)
    assert tok(batch)["input_ids"] == list(map(tok.encode, batch)) == expected
    assert set(started) == {pick_best_engines._SMALLEST}


@pytest.mark.parametrize("copies", [1, 10_000])
def test_one_threads_call_does_not_hold_up_anothers(copies, monkeypatch):
    tok, busy, done = compose(("bytes", "bytes-fr"), "span"), threading.Event(), threading.Event()
    expected, block = tok(["le monde"] * 2)["input_ids"], pick_best_picker.Picker._block

    def slow_block(self, batch, size):
        if batch.texts[0] == "slow":
            busy.set()
            assert done.wait(20)
        return block(self, batch, size)

    monkeypatch.setattr(pick_best_picker.Picker, "_block", slow_block)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(tok, ["slow"] * 2 * copies)
        busy.wait()
        assert tok(["le monde"] * 2 * copies)["input_ids"] == expected * copies
        done.set()
        slow.result()


@pytest.mark.parametrize("names", [("nfc",), ("nfc", "nfc")], ids=len)
def test_remembering_words_changes_no_offset(names, monkeypatch):
    batch = ["Un cafe\u0301 tre\u0300s bon <|end|> oui merci", "le \x04 monde e\u0301"]
    expected = compose(names, "span")(batch, return_offsets_mapping=True)
    monkeypatch.setattr(pick_best_engines, "fastokens", None)
    monkeypatch.setattr(pick_best_picker, "MIN_CHARACTERS", 0)
    encoded = compose(names, "span")(batch, return_offsets_mapping=True)
    assert encoded == expected and encoded.word_ids(0) == expected.word_ids(0)


def test_one_sentence_is_refused_for_a_stride_that_leaves_no_room():
    with pytest.raises(ValueError, match="stride"):
        compose(("bytes", "bytes-fr"))("hello", truncation=True, max_length=8, stride=20)


def test_many_cores_and_a_cold_start_change_no_id(monkeypatch):
    batch = list(tiny.TEXTS.values()) * 400
    expected = compose(("bytes", "holes"), "span")(batch)["input_ids"]
    monkeypatch.setattr(pick_best_engines, "_CORES", 64)
    monkeypatch.setattr(pick_best_rule, "WORK_BEFORE_FASTOKENS", 20_000)
    tok = compose(("bytes", "holes"), "span")
    assert [tok(batch[:size])["input_ids"] for size in (5, None, None)] == [expected[:5], expected, expected]


def edited(tokenizer, *tokens, **parts):
    for name, part in parts.items():
        setattr(tokenizer.backend_tokenizer, name, part)
    tokenizer.add_tokens(list(tokens))
    return tokenizer


def merging_across_a_space():
    spec = json.loads(tiny.sentencepiece_bpe("nl").backend_tokenizer.to_str())
    spec["model"]["vocab"]["e▁"] = len(spec["model"]["vocab"])
    spec["model"]["merges"].insert(0, ["e", "▁"])
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(spec)))


def ignoring_merges(tokenizer):
    tokenizer.backend_tokenizer.model.ignore_merges = True
    return tokenizer


REACHING = {
    "token with a space": lambda: edited(tiny.byte_level("nl"), "de snelle"),
    "token with a full stop": lambda: edited(tiny.byte_level("zh"), "界。"),
    "token that strips": lambda: edited(tiny.byte_level("nl"), AddedToken("de", rstrip=True)),
    "whole-word token": lambda: edited(tiny.byte_level("nl"), AddedToken("de", single_word=True)),
    "digits and whole words": lambda: ignoring_merges(digits_apart()),
    "token before a prefix": lambda: edited(tiny.sentencepiece_bpe("nl", legacy=True), "snelle"),
    "merge across a space": merging_across_a_space,
    "no split": lambda: edited(tiny.unigram("nl"), pre_tokenizer=pre_tokenizers.Metaspace(split=False)),
    "phrase replaced": lambda: edited(tiny.unigram("nl"), normalizer=normalizers.Replace("de snelle", "de")),
}


@pytest.mark.parametrize("kind", REACHING)
def test_a_member_that_reaches_beyond_a_word_is_given_whole_texts(kind):
    members = [member("bytes"), REACHING[kind]()]
    by_span, by_text = (PickBestTokenizer(members, granularity=unit) for unit in ("span", "text"))
    assert by_span._composition.picker(None, False)._memory is None
    assert by_text._composition.picker(None, False)._race is None


@pytest.mark.parametrize("owner", [0, 1])
def test_a_token_that_swallows_spaces_rules_out_the_race(owner):
    members = [tiny.byte_level("en"), tiny.byte_level("nl")]
    members[owner].add_tokens([AddedToken("vos", lstrip=True)])
    assert PickBestTokenizer(members, granularity="text")._composition.picker(None, False)._race is None


def test_the_word_after_an_added_token_starts_a_text_for_other_members(monkeypatch):
    members, text = (
        [member("bytes"), tiny.sentencepiece_bpe("nl", legacy=True)],
        "De snelle bruine vos springt",
    )
    tok = PickBestTokenizer(members, granularity="span")
    tok.add_tokens(["snelle"])
    expected = tok.encode(text)
    monkeypatch.setattr(pick_best_picker, "MIN_CHARACTERS", 0)
    assert tok.encode(text) == expected and tok._composition.picker(None, False)._memory is None
