"""Granularity "word": the primary's language keeps its ids, prompts keep theirs, and the table changes none."""

import random
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers

from pick_best import PickBestTokenizer
from pick_best.runtime.picking import short_words, word_table
from tests import tiny
from tests.naive_words import NaiveWords
from tests.runtime.cases import TEAMS, TINY, compose, documents, member, team_id

pytestmark = [
    pytest.mark.filterwarnings("ignore:Member"),
    pytest.mark.usefixtures("fast_engines_from_the_start"),
]

ENGLISH = (
    "The committee met on Tuesday in Rotterdam, where Mrs. Van der Meer said that the harbour's "
    "infrastructure would be modernised by 2031 at a cost of $4.2 billion."
)
CODE = 'def area(radius):\n    """The area of a circle."""\n    return 3.14159 * radius ** 2\n'
HINDI, FRENCH = tiny.TEXTS["hi"].strip(), tiny.TEXTS["fr"].strip()
TRIO = ("bytes", "bytes-fr", "bytes-hi")


def ids_of(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False)


@pytest.fixture(scope="module")
def headline():
    return compose(("smollm2", "xlmr", "gpt2"))


@pytest.mark.parametrize("text", [ENGLISH, CODE, "1000 + 250 = 1250"])
def test_the_primarys_own_text_keeps_all_that_the_primary_gives(headline, text):
    ours, theirs = (tok([text], return_offsets_mapping=True) for tok in (headline, member("smollm2")))
    assert (ours, ours.word_ids(0), ours.tokens(0)) == (theirs, theirs.word_ids(0), theirs.tokens(0))


def test_digits_spaces_and_punctuation_keep_their_tokens_in_any_language(headline):
    rest = "  1250, (3.5)\n\n"
    ids = ids_of(headline, HINDI + rest)
    assert ids == ids_of(headline, HINDI) + ids_of(member("smollm2"), rest)
    assert len(ids_of(headline, HINDI)) < len(ids_of(member("smollm2"), HINDI)) / 3


@pytest.mark.parametrize("prompt", ["def f():\n", f"# {HINDI}\ndef f():\n", "你好，世界。", HINDI, FRENCH])
@pytest.mark.parametrize("completion", ["    return 1", "\nनमस्ते", " दुनिया", "我们喜欢中文"])
def test_a_prompt_keeps_its_ids_wherever_the_primary_keeps_them(headline, prompt, completion):
    def keeps(tok):
        return ids_of(tok, prompt + completion)[: len(ids_of(tok, prompt))] == ids_of(tok, prompt)

    assert keeps(headline) == keeps(member("smollm2"))


@pytest.mark.parametrize("team", TEAMS[:13], ids=team_id)
def test_only_a_join_inside_a_word_can_change_a_prompt(team):
    tok, primary = compose(team), member(team[0])

    @settings(max_examples=25)
    @given(documents, st.sampled_from([" ", "\n", ".", "1", "<|end|>"]), documents)
    def check(prompt, joint, completion):
        texts = [prompt, prompt + joint + completion]
        own, whole = primary(texts, add_special_tokens=False).encodings
        assume((whole.ids[: len(own)], whole.offsets[: len(own)]) == (own.ids, own.offsets))
        # Some tiny members have no token for the joint, and an unknown token is a part of a word.
        assume(
            joint == " " or (primary.unk_token_id not in whole.ids[len(own) :][:1] and "\x04" not in prompt)
        )
        ids = tok(texts, add_special_tokens=False).input_ids
        assert ids[1][: len(ids[0])] == ids[0]

    check()


def test_a_lead_starts_again_after_a_special_token():
    tok, word = compose(TRIO), " le"
    assert ids_of(tok, word) == ids_of(member("bytes"), word)
    assert len(ids_of(tok, FRENCH + word)) - len(ids_of(tok, FRENCH)) < len(ids_of(tok, word))
    assert ids_of(tok, FRENCH + "<|end|>" + word) == ids_of(tok, FRENCH + "<|end|>") + ids_of(tok, word)


def test_a_lead_runs_through_a_list_of_words_and_no_further():
    tok, words = compose(TRIO), [" " + word for word in FRENCH.split()]
    rows = tok([words, [" le"]], is_split_into_words=True).input_ids
    assert rows == [ids_of(tok, "".join(words)), ids_of(member("bytes"), " le")]


@pytest.mark.parametrize("window", [3, 64])
def test_a_lead_counts_the_last_words_alone(window, tmp_path):
    tok, shuffled = compose(TRIO), random.Random(0)
    rule = tok.composition.rule
    tok.composition.rule = replace(rule, word=replace(rule.word, window=window))
    tok.save_pretrained(tmp_path)
    tok, naive = PickBestTokenizer.from_pretrained(tmp_path), NaiveWords(list(map(member, TRIO)), window)
    runs = [
        " ".join(shuffled.choices(tiny.TEXTS[name].split(), k=55)) for name in ("fr", "en", "nl", "en", "fr")
    ]
    texts = [" ".join(runs[start : start + size]) for start in range(4) for size in (2, 3, 5)]
    assert tok(texts).input_ids == list(map(tok.encode, texts)) == list(map(naive.encode, texts))


def test_an_unknown_word_goes_to_a_member_that_is_not_ahead():
    tok = compose(("wordpiece", "bytes-hi"))
    assert tok.decode(ids_of(tok, "the dog दुनिया")) == "the dog दुनिया"
    assert tok.unk_token_id in ids_of(tok, "the [UNK] dog")


def test_a_member_reads_the_word_as_it_was_before_the_primary_stripped_it():
    tok, text = compose(("bert", "xlmr")), "दुनिया नमस्ते"
    encoded = tok(text, add_special_tokens=False, return_offsets_mapping=True)
    assert tok.decode(encoded.input_ids) == text != member("bert").decode(ids_of(member("bert"), text))
    assert (encoded.offset_mapping, encoded.word_ids()) == ([(0, 6), (7, 9), (9, 13)], [0, 1, 1])


@pytest.mark.parametrize("start", ["\x04", "\x04\x04\ufeff", "\u200b"])
def test_a_character_that_the_primary_removes_shifts_no_word(start):
    tok, text = compose(("t5", "xlmr")), "Het is een mooie dag, en wij gaan morgen naar het strand"
    assert tok.decode(ids_of(tok, start + text)) == text
    assert len(ids_of(tok, start + text)) < len(ids_of(member("t5"), text))


@pytest.mark.parametrize(
    ("text", "decoded"),
    [
        ("\x1b(世界) x", "(世界) x"),
        ("\x1b[1m{a}", "[1m{a}"),
        ("\x01\x02a世b", "a世b"),
        ("ok</s>\x04(世界) x", "ok</s> (世界) x"),
        ("\x04<", "<"),
    ],
)
def test_nor_does_it_shift_an_unknown_word(text, decoded):
    tok = compose(("t5", "bytes-hi"))
    assert tok.decode(tok(["\x04", text], add_special_tokens=False).input_ids[1]) == decoded


@pytest.mark.parametrize("primary", ["t5", "bert", "unigram", "wordpiece", "nfc", "holes"])
def test_no_character_is_lost_or_doubled(primary):
    """This does without the naive reference, which could share a mistake."""
    tok, stock = compose((primary, "bytes-hi", "bytes-fr")), member(primary)
    normalize = getattr(stock.backend_tokenizer.normalizer, "normalize_str", str)

    def letters(text):
        return sorted(c for c in unicodedata.normalize("NFKD", normalize(text)) if c.isalnum())

    @given(st.sampled_from(["", "\x04", "\x1b\x7f"]), documents)
    def check(start, text):
        ids = ids_of(tok, start + text)
        assume(tok.unk_token_id not in ids)
        assert letters(tok.decode(ids)) == letters(start + text)

    check()


def test_offsets_inside_a_respelled_word_are_in_the_text_as_it_was_given():
    tok = PickBestTokenizer([tiny.byte_level(nfc=True), member("gpt2")])
    text = unicodedata.normalize("NFD", " téléphonés régénérés")
    encoded = tok(text, return_offsets_mapping=True)
    parts = [unicodedata.normalize("NFC", text[start:end]) for start, end in encoded.offset_mapping]
    assert parts == tok.batch_decode([[index] for index in encoded.input_ids]) and len(parts) > 4


def test_a_letter_that_a_member_normalizes_costs_it_that_letter_alone(headline):
    clause, with_am = "ประเทศไทยมีประชากรมาก", "ประเทศไทยมีประชากรจำนวนมาก"
    assert headline.decode(ids_of(headline, with_am)) == with_am
    assert len(ids_of(headline, with_am)) <= len(ids_of(headline, clause)) + 6


def test_a_respelled_word_has_the_primarys_word_ids_and_covers_its_text():
    tok, text = compose(TRIO), f"Hello, {FRENCH} {tiny.TEXTS['nl']}"
    encoded, primary = tok([text], return_offsets_mapping=True), member("bytes")(text)
    offsets = encoded.offset_mapping[0]
    assert [text[start:end] for start, end in offsets] == [
        tok.decode([index]) for index in encoded.input_ids[0]
    ]
    firsts = [end - len(text[start:end].lstrip(" ") or " ") for start, end in offsets]
    assert encoded.word_ids(0) == [primary.char_to_word(at) for at in firsts]


def test_ids_are_numbered_as_under_span():
    team = ("llama", "bytes-fr", "unigram", "wordpiece")
    assert compose(team).token_bytes() == compose(team, "span").token_bytes()


@pytest.mark.parametrize(
    ("primary", "names"),
    [("bytes", ["Ġmonde", "jour"]), ("llama", ["▁monde", "jour"]), ("wordpiece", ["monde", "##jour"])],
)
def test_new_tokens_are_named_as_the_primary_would(primary, names):
    tok = compose((primary, "gpt2", "modernbert"))
    assert [tok.token_bytes()[index] for index in tok.convert_tokens_to_ids(names)] == [b" monde", b"jour"]
    assert len(tok.get_vocab()) == len(tok)


def test_the_primarys_added_tokens_stay_and_a_members_own_are_used():
    primary, other = tiny.byte_level(), tiny.byte_level("fr")
    primary.add_tokens(["langue"]), other.add_tokens([AddedToken(" vraiment")])
    tok, text = PickBestTokenizer([primary, other]), f"{FRENCH} vraiment"
    assert ids_of(tok, text) == tok([text, ""]).input_ids[0] == NaiveWords([primary, other]).encode(text)
    assert primary.convert_tokens_to_ids("langue") in ids_of(tok, text)
    assert tok.decode(ids_of(tok, text)[-1:]) == " vraiment"


def test_no_member_respells_with_a_token_that_has_become_special():
    tok, text = compose(TRIO), f"{FRENCH} Bonjour"
    name = tok.tokenize(text)[-1]
    piece = next(
        name for name in tok.tokenize(text) if name in member("bytes").get_vocab() and name[0] == "Ġ"
    )
    tok.add_special_tokens({"pad_token": piece})
    for ids in (ids_of(tok, text), tok([text, ""]).input_ids[0]):
        own = [token.id for token in tok.explain(text).tokens if token.member]
        assert tok.pad_token_id not in own and ids[-1] == tok.convert_tokens_to_ids(name)


def test_explain_has_a_pick_for_each_word():
    text = "Bonjour tout le, fox!"
    explanation = compose(TRIO).explain(text)
    assert [(text[pick.start : pick.end], pick.winner) for pick in explanation.picks] == [
        ("Bonjour", 1),
        (" tout", 1),
        (" le", 1),
        (" fox", 0),
    ]
    assert explanation.members[0].count == len(ids_of(member("bytes"), text))


@pytest.mark.parametrize(
    "change",
    [
        (word_table, "_WEIGHTS", np.zeros(256, np.uint64)),
        (word_table, "_WEIGHTS", np.full(256, 2, np.uint64)),
        (word_table, "MAX_IDS", 50),
        (word_table, "_MAX_SLOTTED", 9),
        (short_words, "MAX_REMEMBERED", 60),
    ],
    ids=["one hash", "one slot", "replaced", "no free slot", "forgetful"],
)
@pytest.mark.parametrize("team", [TRIO, ("wordpiece", "unigram", "bytes-fr")], ids=team_id)
def test_a_table_in_trouble_changes_no_id(change, team, monkeypatch):
    monkeypatch.setattr(*change)
    tok, naive = compose(team), NaiveWords(list(map(member, team)))

    @settings(max_examples=15)
    @given(st.lists(documents, min_size=2, max_size=3))
    def check(batch):
        expected = list(map(naive.encode, batch))
        assert (
            tok(batch, add_special_tokens=False).input_ids
            == [ids_of(tok, text) for text in batch]
            == expected
        )

    check()


def words_seen(tok, number, monkeypatch):
    """A list that grows by each word that a member encodes, in a batch or in a short text."""
    picker, seen = tok.composition.picker(None, False), []
    picker.start_engines()
    other = picker.members[number]
    many, one, plain = other.encode_ids, other.encode_one, other.fast.encode_plain
    monkeypatch.setattr(other, "encode_ids", lambda words: seen.extend(words) or many(words))
    monkeypatch.setattr(other, "encode_one", lambda word: seen.append(word) or one(word))
    monkeypatch.setattr(other.fast, "encode_plain", lambda word: seen.append(word) or plain(word))
    return seen


def test_members_see_a_word_once_until_the_table_is_full(monkeypatch):
    tok = compose(TRIO)
    seen = words_seen(tok, 1, monkeypatch)
    tok(["le monde, le monde", "le"]), tok([" monde tout", "le"])
    assert sorted(seen) == [" le", " monde", " tout", "le"]
    monkeypatch.setattr(word_table, "MAX_CELLS", 1)
    tok(["le monde", "le"])
    assert seen.count(" monde") == 2


@pytest.mark.parametrize("text", [HINDI, [HINDI, HINDI]], ids=["short text", "batch"])
def test_a_member_does_not_see_a_script_that_it_lacks(text, monkeypatch):
    tok = compose(TRIO)
    french, hindi = (words_seen(tok, number, monkeypatch) for number in (1, 2))
    tok(text)
    assert not french and "नमस्ते" in hindi


@pytest.mark.parametrize("team", [TRIO, ("llama", *TRIO, "unigram", "wordpiece", "nfc")], ids=team_id)
def test_what_was_encoded_before_changes_no_id(team):
    """Members skip words by estimates, which become exact counts as more text is seen."""
    chance, naive = random.Random(0), NaiveWords(list(map(member, team)))
    languages = [text.split() for text in tiny.TEXTS.values()]
    texts = [
        " ".join(word for words in chance.sample(languages, 2) for word in chance.choices(words, k=size))
        for size in chance.choices([1, 2, 4, 40], k=40)
    ]
    expected = dict(zip(texts, map(naive.encode, texts), strict=True))
    for _ in range(3):
        tok = compose(team)
        for text in chance.sample(texts, len(texts)):
            assert (
                ids_of(tok, text) == tok([text, ""], add_special_tokens=False).input_ids[0] == expected[text]
            )


def test_an_added_token_that_ends_a_character_loses_no_text():
    """In a byte-level vocabulary, `¤` is also the name of the last byte of `त`."""
    primary, other = tiny.byte_level(), member("xlmr")
    primary.add_tokens(["¤"])
    tok, text = PickBestTokenizer([primary, other]), "यह एक बहुत अच्छी किताब है"
    assert ids_of(tok, text) == tok([text, ""]).input_ids[0] == NaiveWords([primary, other]).encode(text)
    assert tok.decode(ids_of(tok, text)) == text


@pytest.mark.parametrize("granularity", ["word", "span"])
@pytest.mark.parametrize(
    ("primary", "token", "text"),
    [
        ("llama-legacy", " jumps", " jumps"),
        ("llama-legacy", " ", " "),
        ("wordpiece", AddedToken(" jumps", normalized=False), " jumps over"),
    ],
)
def test_a_first_added_token_decodes_with_its_own_spaces(granularity, primary, token, text):
    stock = TINY[primary]()
    stock.add_tokens([token])
    tok = PickBestTokenizer([stock, member("bytes-fr")], granularity=granularity)
    ids = ids_of(stock, text)
    assert stock.decode(ids) == tok.decode(ids) == tok.backend_tokenizer.decode(ids) == text


@pytest.mark.parametrize(
    ("primary", "token", "text"),
    [
        ("llama-legacy", "Bonjour", "Nous aimons la langue,Bonjour"),
        ("unigram", AddedToken(" international", normalized=False), "international"),
    ],
    ids=["normalized", "real space"],
)
def test_no_member_respells_with_an_added_token_that_decodes_to_other_text(primary, token, text):
    stock = TINY[primary]()
    stock.add_tokens([token])
    tok = PickBestTokenizer([stock, member("bytes-fr"), member("gpt2")])
    assert stock.decode(ids_of(stock, text)) == text
    for ids in (ids_of(tok, text), tok([text, ""], add_special_tokens=False).input_ids[0]):
        assert tok.decode(ids) == text


@pytest.mark.parametrize("order", [1, -1])
def test_a_character_that_an_added_token_ends_is_not_taken_for_another(order):
    """A soft hyphen is a word and a no-break space is none. They differ in their last bytes, named `Ń` and `ł`."""
    members = [tiny.byte_level(), member("bytes-fr")]
    members[0].add_tokens(["Ń", "ł"])
    texts = [f"{sign}\n" * 40 + "Bonjour" for sign in "\xad\xa0"[::order]]
    tok, expected = PickBestTokenizer(members), list(map(NaiveWords(members).encode, texts))
    assert [ids_of(tok, text) for text in texts] == expected
    assert tok(texts).input_ids == expected


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(("piece", "text"), [("Ã", "ça va"), ("Ġthe", "on the dog")])
def test_a_special_token_that_is_an_ordinary_piece_decodes_to_its_bytes(piece, text, count):
    stock = tiny.byte_level()
    stock.add_special_tokens({"pad_token": piece})
    tok = PickBestTokenizer([stock, member("bytes-hi")][:count])
    ids = ids_of(tok, text)
    assert tok.pad_token_id in ids
    assert tok.decode(ids) == tok.backend_tokenizer.decode(ids, skip_special_tokens=False) == text


def test_a_primary_that_marks_the_ends_of_words_keeps_every_space_and_adds_none():
    backend = Tokenizer(models.BPE(end_of_word_suffix="</w>", unk_token="<unk>"))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Whitespace(), decoders.BPEDecoder("</w>")
    trainer = trainers.BpeTrainer(end_of_word_suffix="</w>", special_tokens=["<unk>"], show_progress=False)
    backend.train_from_iterator([tiny.TEXTS["en"]], trainer)
    tok = PickBestTokenizer([backend, member("bytes-hi")])
    for text in ("the lazy dog", "the नमस्ते", "the नमस्ते दुनिया the dog", "नमस्ते। the नमस्ते, the", "देश dog"):
        assert tok.decode(ids_of(tok, text)) == text


@pytest.mark.parametrize("piece", ["à", "¤", "¨"])
def test_a_special_token_that_is_a_part_of_a_character_ties_no_text_to_the_one_before(piece):
    members = [tiny.byte_level(), member("bytes-fr")]
    members[0].add_special_tokens({"pad_token": piece})
    tok, naive = PickBestTokenizer(members), NaiveWords(members)
    texts = [f"न{word} tout le monde" for word in FRENCH.split()]
    for before in ("世", "。", "\u3000"):
        rows = tok([part for text in texts for part in (before, text)]).input_ids
        assert rows[1::2] == list(map(tok.encode, texts)) == list(map(naive.encode, texts))


def test_the_longest_short_text_overflows_no_members_lead():
    """NFC makes six bytes of this letter, so the primary needs 30,000 tokens for the one word."""
    letter, merging = "\ufb2c", tiny.byte_level()
    merging.add_tokens([unicodedata.normalize("NFC", letter) * 50])
    tok = PickBestTokenizer([member("nfc"), merging, member("bytes-fr"), merging])
    tok.composition.picker(None, False).start_engines()
    ids = ids_of(tok, letter * 5000)
    assert ids == tok([letter * 5000, ""]).input_ids[0] and len(ids) == 100
