"""The named cases, and the parts of the interface that the properties do not reach."""

import copy
import pickle
import random
import warnings
import zlib

import numpy as np
import pytest
from tokenizers import AddedToken, Encoding, processors
from transformers import AutoTokenizer, BatchEncoding, ByT5Tokenizer, PreTrainedTokenizerFast

from pick_best import PickBestTokenizer
from pick_best.runtime.picking import batch as batch_module
from tests import tiny
from tests.runtime.cases import GRANULARITIES, compose, member

pytestmark = pytest.mark.filterwarnings("ignore:Member")

MIXED = ("bytes", "bytes-fr", "llama", "unigram", "wordpiece")
TEXT = "Hello! Bonjour tout le monde. नमस्ते दुनिया"


@pytest.fixture(params=GRANULARITIES)
def tok(request):
    return compose(MIXED, request.param, pad_token="<|end|>")


@pytest.fixture(scope="module", params=GRANULARITIES)
def lossy(request):
    return compose(("gpt2", "bert", "t5", "xlmr"), request.param)


@pytest.mark.parametrize(
    "text",
    [
        "😀🎉🚀",
        "你好，世界。",
        "नमस्ते दुनिया",
        "def f():\n    if x:\n\t\treturn 1\n",
        "",
        " ",
        " \n\n ",
        "a <s> b</s> <unk>",
        "[1]x [CLS]",
    ],
)
def test_lossy_members_lose_nothing(lossy, text):
    ids = lossy.encode(text)
    assert lossy.decode(ids) == lossy.decode(ids, skip_special_tokens=True) == text
    assert len(ids) <= len(member("gpt2").encode(text))


def test_under_span_other_members_tokens_are_tagged():
    tok = compose(("gpt2", "xlmr", "smollm2"), "span")
    assert tok.tokenize("Hello! Bonjour दुनिया") == ["Hello", "!", "[1]▁Bonjour", "[1]▁दुनिया"]
    assert tok.encode("the end") == member("gpt2").encode("the end")


def test_the_default_is_word_unless_the_fidelity_needs_text():
    assert {compose((name, "bytes-fr")).granularity for name in ("wordpiece", "bytes", "unigram")} == {"word"}
    assert compose(("bytes", "bytes-fr"), fidelity="normalized").granularity == "text"


def test_disjoint_ids_are_a_members_own_plus_its_offset():
    tok = compose(MIXED, "text")
    assert tok.tokenizers_offsets == [sum(len(member(name)) for name in MIXED[:i]) for i in range(len(MIXED))]
    for index, (own, offset) in enumerate(zip(tok.tokenizers, tok.tokenizers_offsets, strict=True)):
        assert tok.encode(TEXT, member=index) == [
            offset + i for i in own.encode(TEXT, add_special_tokens=False)
        ]
    with pytest.raises(ValueError, match="no member 5; pass a number from 0 to 4"):
        tok(TEXT, member=5)


def test_ties_go_by_checksum_or_to_the_earliest():
    texts = [f"dog {number}" for number in range(20)]
    by_text, by_span = (compose(("bytes",) * 3, granularity) for granularity in ("text", "span"))
    winners = [row[0] // len(member("bytes")) for row in by_text(texts)["input_ids"]]
    assert winners == [zlib.crc32(text.encode()) % 3 for text in texts]
    assert by_span(texts) == member("bytes")(texts)


def test_a_byte_that_the_primary_drops_goes_to_a_member_that_keeps_it():
    for granularity in GRANULARITIES:
        tok = compose(("smollm2", "gpt2"), granularity)
        assert tok.decode(tok.encode("a!\x04? b")) == "a!\x04? b"


def test_each_half_of_a_pair_is_picked_on_its_own():
    tok = compose(("wordpiece", "wordpiece-cased", "bytes-fr"), "text")
    first, second = "the quick fox", "Bonjour tout le monde"
    halves = [tok.encode(text, add_special_tokens=False) for text in (first, second)]
    encoded = tok(first, second)
    assert encoded["input_ids"] == [
        tok.cls_token_id,
        *halves[0],
        tok.sep_token_id,
        *halves[1],
        tok.sep_token_id,
    ]
    assert encoded.sequence_ids() == [None, *[0] * len(halves[0]), None, *[1] * len(halves[1]), None]
    assert encoded.tokens()[encoded.char_to_token(9, sequence_index=1)].endswith("tout")


def test_skipping_special_tokens_keeps_the_halves_of_a_pair_apart():
    tok = compose(("wordpiece", "unigram"), "text")
    assert tok.decode(tok.encode("नमस्ते", "दुनिया"), skip_special_tokens=True) == "नमस्ते दुनिया"


def test_ids_decode_in_any_container(tok):
    ids = tok.encode(TEXT)
    for given in (tuple(ids), np.array(ids), [ids[0], *map(np.array, ids[1:])], [*ids, -100]):
        assert [tok.decode(given)] == tok.batch_decode([given]) == [TEXT]


def test_overflow_windows_cover_the_picked_tokens(tok):
    whole = tok(TEXT, return_offsets_mapping=True)
    windows = tok(
        TEXT,
        max_length=6,
        stride=2,
        truncation=True,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    for name in ("input_ids", "offset_mapping"):
        assert windows[name][0] + [item for window in windows[name][1:] for item in window[2:]] == whole[name]


def test_a_span_token_is_in_the_primarys_word():
    tok, text = compose(MIXED, "span"), "Hello, Bonjour<|end|> le  monde नमस्ते"
    encoded, primary = tok(text, return_offsets_mapping=True), member("bytes")(text)
    firsts = [end - len(text[start:end].lstrip(" ") or " ") for start, end in encoded["offset_mapping"]]
    assert encoded.word_ids() == [primary.char_to_word(at) for at in firsts]
    assert any(name.startswith("[") for name in encoded.tokens())


def test_whole_text_word_ids_are_the_winners():
    tok, text = compose(("bytes", "bytes-fr"), "text"), "Bonjour tout le monde<|end|> les élèves, déjà"
    assert tok.explain(text).picks[0].winner == 1
    assert tok(text).word_ids() == member("bytes-fr")(text).word_ids()


def test_split_words(tok):
    words = ["नमस्ते", "दुनिया", "", "भारत"]
    encoded = tok(words, is_split_into_words=True)
    spelled = [
        tok.decode([i for i, w in zip(encoded["input_ids"], encoded.word_ids(), strict=True) if w == n])
        for n in range(4)
    ]
    assert [word.strip() for word in spelled] == words
    assert len(encoded["input_ids"]) < 8


@pytest.mark.parametrize("granularity", GRANULARITIES)
def test_words_stay_apart_if_the_primary_keeps_them_apart(granularity):
    tok, words = compose(("wordpiece", "bytes-fr"), granularity), ["Bonjour", "你好", "monde"]
    assert tok.decode(tok(words, is_split_into_words=True)["input_ids"], True).split() == words
    assert tok([[]], is_split_into_words=True, return_offsets_mapping=True).tokens() == ["[CLS]", "[SEP]"]


@pytest.mark.parametrize("other", ["llama", "unigram", "bytes-hi"])
def test_a_mask_between_words_does_not_bar_a_member(other):
    tok, text = compose(("wordpiece", other), "text"), "नमस्ते [MASK] दुनिया"
    assert tok.explain(text).picks[0].winner == 1
    assert tok.decode(tok.encode(text, add_special_tokens=False)) == text


def test_no_prefix_space_does_not_join_the_words_of_t5():
    tok = compose(["unigram"], add_prefix_space=False)
    assert tok.encode("tout le monde") == member("unigram").encode("tout le monde")


def test_a_special_token_in_a_list_keeps_its_flags():
    tok = compose(["bytes"], additional_special_tokens=[AddedToken("<X>", lstrip=True, special=True)])
    assert tok.tokenize("a <X>") == ["a", " <X>"]


def test_an_added_space_is_no_dummy_prefix():
    tok = compose(("unigram", "bytes"))
    tok.add_tokens([" \n"])
    ids = tok.encode(" \nle", add_special_tokens=False)
    assert tok.decode(ids) == tok.backend_tokenizer.decode(ids) == " \n le"


def test_word_ids_do_not_leak_between_texts():
    assert compose(("unigram", "bytes"))(["le la le", "\n"], member=1).word_ids(1) == [0, None]


def test_added_tokens_come_after_all_members_and_are_cut_out_first(tok):
    size, before = len(tok), tok.encode(TEXT)
    assert (tok.add_tokens(["jour t"]), tok.add_special_tokens({"mask_token": "<gap>"})) == (1, 1)
    assert (len(tok), tok.mask_token_id, tok.vocab_size) == (size + 2, size + 1, size)
    text = "Bonjour tout le monde<gap> déjà"
    ids = tok.encode(text)
    assert [index for index in ids if index >= size] == [size, size + 1]
    assert (tok.decode(ids), tok.decode(ids, skip_special_tokens=True)) == (text, text.replace("<gap>", ""))
    assert size + 1 not in tok.encode(text, split_special_tokens=True)
    assert tok.decode(before) == TEXT


def test_a_token_that_is_added_takes_no_other_members_id(tok):
    size = len(tok)
    name = tok.convert_ids_to_tokens(size - 1)
    if tok.granularity != "word":
        with pytest.raises(ValueError, match="another member's token"):
            tok.add_tokens([name])
        return
    assert (tok.add_tokens([name]), tok.encode(name)) == (1, [size])
    assert sorted(tok.get_vocab().values()) == list(range(size + 1))
    assert tok.convert_tokens_to_ids(tok.convert_ids_to_tokens([size - 1, size])) == [size - 1, size]


def test_a_primary_token_that_reads_like_another_members_keeps_names_unique():
    primary = tiny.byte_level()
    primary.add_tokens(["[1]x"])
    tok = PickBestTokenizer([primary, member("bytes-fr")], granularity="text")
    assert len(tok.get_vocab()) == len(tok)
    assert tok.convert_tokens_to_ids("[1]x") == len(primary) - 1


def test_chat_template():
    primary = tiny.byte_level(chat=True)
    tok = PickBestTokenizer([primary, member("bytes-hi")])
    chat = [{"role": "user", "content": "नमस्ते दुनिया"}]
    ids = tok.apply_chat_template(chat, return_dict=False)
    assert tok.decode(ids) == primary.apply_chat_template(chat, tokenize=False)
    assert len(ids) < len(primary.apply_chat_template(chat, return_dict=False))


def test_the_backend_gives_the_composites_ids_and_takes_a_template(tok):
    backend, plain = tok.backend_tokenizer, tok.encode(TEXT)
    assert isinstance(tok, PreTrainedTokenizerFast)
    assert backend.encode(TEXT).ids == backend.encode_batch([TEXT])[0].ids == plain
    backend.post_processor = processors.TemplateProcessing(
        "$A <|end|>", None, [("<|end|>", tok.eos_token_id)]
    )
    assert tok.encode(TEXT) == copy.deepcopy(tok).encode(TEXT) == [*plain, tok.eos_token_id]


def test_use_changes_neither_pickle_nor_random_state(tok):
    tok.model_max_length = 4
    before, states = pickle.dumps(tok), (random.getstate(), np.random.get_state()[1].tolist())
    encoded = tok([TEXT, "a"], padding=True, return_offsets_mapping=True)
    tok.decode(tok.backend_tokenizer.encode(TEXT).ids), tok.tokenizers, tok.explain(TEXT)
    assert (pickle.dumps(tok), (random.getstate(), np.random.get_state()[1].tolist())) == (before, states)
    for twin in (pickle.loads(before), copy.deepcopy(tok)):
        assert twin([TEXT, "a"], padding=True, return_offsets_mapping=True) == encoded
    sent = pickle.loads(pickle.dumps(encoded))
    assert (type(sent), type(sent[0]), sent.word_ids(1)) == (BatchEncoding, Encoding, encoded.word_ids(1))


def test_composing_leaves_the_members_as_they_were():
    primary = tiny.byte_level()
    before = primary.backend_tokenizer.to_str()
    tok = PickBestTokenizer([primary, member("bytes-fr")], add_prefix_space=True, pad_token="<pad>")
    assert tok.decode(tok.encode("Bonjour")) == " Bonjour"
    assert [own.tokenize("a")[0][0] for own in tok.tokenizers] == ["Ġ", "Ġ"]
    assert (primary.backend_tokenizer.to_str(), primary.pad_token) == (before, None)


def test_explain_counts_and_bars():
    explanation = compose(("bytes", "wordpiece", "bytes-fr"), "text").explain("Hello World")
    assert [m.count for m in explanation.members] == [
        len(member(n).tokenize("Hello World")) for n in ("bytes", "wordpiece", "bytes-fr")
    ]
    assert [m.qualified for m in explanation.members] == [True, False, True]
    assert explanation.picks[0].winner == 0


def test_long_texts_round_trip(tok):
    for text in (TEXT * 2000, "ab" * 50_000):
        assert tok.decode(tok.encode_flat([text])[0]) == text


def test_empty_batches(tok):
    assert tok([])["input_ids"] == []
    assert [part.tolist() for part in tok.encode_flat([])] == [[], [0]]
    assert tok([], return_offsets_mapping=True)["offset_mapping"] == []
    assert tok(["", ""], return_offsets_mapping=True)["offset_mapping"] == [[], []]


def test_building_says_when_a_member_will_seldom_qualify():
    for granularity in GRANULARITIES:
        with pytest.warns(UserWarning, match="Member 1 will seldom qualify.*'normalized'"):
            compose(("bytes", "wordpiece"), granularity)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        compose(("bytes", "bytes-fr", "llama"), "text"), compose(("bytes", "wordpiece"), "text", "normalized")
    assert not caught


@pytest.mark.parametrize("team", [("bytes", "bytes-fr"), ("nfc", "unigram"), ("wordpiece",)])
def test_a_lone_surrogate_is_named(team):
    tok = compose(team)
    for call in (
        tok,
        tok.explain,
        lambda text: tok([text, "b"], return_offsets_mapping=True),
        lambda text: tok.encode_flat([text]),
    ):
        with pytest.raises(ValueError, match=r"lone surrogate '\\ud83d' at character 2"):
            call("a \ud83d")


def test_a_text_past_the_limit_is_refused(tok):
    with pytest.raises(ValueError, match="the limit is 50,000,000"):
        tok("a" * (batch_module.MAX_CHARACTERS + 1))


@pytest.mark.parametrize(
    ("members", "options", "error", "message"),
    [
        (lambda: [], {}, ValueError, "at least one member"),
        (lambda: "gpt2", {}, TypeError, "as a list"),
        (lambda: [member("bytes")] * 129, {}, ValueError, "the limit is 128"),
        (lambda: ["./nowhere"], {}, ValueError, "does not exist"),
        (lambda: [ByT5Tokenizer()], {}, ValueError, "no `tokenizers` backend"),
        (lambda: [compose(["bytes"])], {}, ValueError, "itself a composite"),
        (lambda: [member("bytes")], {"granularity": "line"}, ValueError, "choose 'word' or 'span' or 'text'"),
        (
            lambda: [member("bytes")],
            {"granularity": "word", "fidelity": "any"},
            ValueError,
            "needs granularity 'text'",
        ),
        (lambda: [member("bytes")], {"granularty": "text"}, TypeError, "did you mean 'granularity'"),
    ],
)
def test_bad_arguments(members, options, error, message):
    with pytest.raises(error, match=message):
        PickBestTokenizer(members(), **options)


@pytest.mark.parametrize("wrong", [[None], ["a", 3], [["a", "b", "c"]], b"a"])
def test_inputs_that_are_not_text(tok, wrong):
    with pytest.raises(ValueError, match="must be a string"):
        tok(wrong)


def test_prefix_space_reaches_the_members_of_a_saved_composite(tmp_path):
    compose(("bytes", "bytes-fr")).save_pretrained(tmp_path)
    tok = AutoTokenizer.from_pretrained(tmp_path, add_prefix_space=True)
    assert tok.decode(tok(["Bonjour", "tout"], is_split_into_words=True)["input_ids"]) == " Bonjour tout"


def test_under_text_the_primarys_added_tokens_survive():
    primary = tiny.wordpiece(lowercase=False)
    primary.add_tokens(["[E1]"])
    tok, text = (
        PickBestTokenizer([primary, member("unigram"), member("bytes-hi")], granularity="text"),
        "[E1] नमस्ते",
    )
    assert tok.encode(text, add_special_tokens=False)[0] == primary.convert_tokens_to_ids("[E1]")
    assert tok.decode(tok.encode(text, add_special_tokens=False)) == text


def test_a_backend_that_was_held_learns_new_tokens(tok):
    backend = tok.backend_tokenizer
    tok.add_tokens(["<new>"]), tok.add_special_tokens({"mask_token": "<gap>"})
    ids = tok.encode("a<new><gap>")
    assert backend is tok.backend_tokenizer and backend.encode("a<new><gap>").ids == ids
    assert (backend.decode(ids, False), backend.decode(ids)) == ("a<new><gap>", "a<new>")
    assert (backend.token_to_id("<new>"), backend.get_vocab_size()) == (len(tok) - 2, len(tok))


def test_a_primary_whose_class_does_more_is_refused():
    class Tagging(PreTrainedTokenizerFast):
        def set_language(self, language):
            self.language = language

    primary = Tagging(tokenizer_object=member("bytes").backend_tokenizer)
    with pytest.raises(ValueError, match=r"set_language.*pick-best extend"):
        PickBestTokenizer([primary, member("bytes-fr")])
    assert len(PickBestTokenizer([member("bytes-fr"), primary])) > len(primary)
