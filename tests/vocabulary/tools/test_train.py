import pytest
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer, train, verify
from pick_best.runtime.members.spec import family
from pick_best.vocabulary.editing.spec import spec_of
from tests import tiny
from tests.vocabulary.cases import BASES, corpus, documents, ids, length

TEMPLATES = {**BASES, "bert": tiny.wordpiece}


def size_for(kind):
    return {"t5": 90, "bert": 85, "llama": 420, "legacy": 420}.get(kind, 325)


@pytest.mark.parametrize("kind", TEMPLATES)
def test_the_result_has_the_style_of_the_template(tmp_path, kind):
    template = TEMPLATES[kind]()
    train(template, corpus("nl"), vocab_size=size_for(kind)).save_pretrained(tmp_path)
    tok = AutoTokenizer.from_pretrained(tmp_path)
    assert sorted(tok.get_vocab().values()) == list(range(size_for(kind)))
    assert family(spec_of(tok)) == family(spec_of(template))
    assert (tok.special_tokens_map, tok.chat_template) == (
        template.special_tokens_map,
        template.chat_template,
    )
    assert tok.convert_ids_to_tokens(tok("").input_ids) == template.convert_ids_to_tokens(
        template("").input_ids
    )
    assert length(tok, "nl") < 2 * sum(len(text.split()) for text in documents("nl"))
    text = "de snelle vos springt"
    assert tok.decode(ids(tok, text)).strip() == text
    assert verify(tok).ok


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_text_outside_the_corpus_round_trips(kind):
    tok = train(TEMPLATES[kind](), corpus("hi"), vocab_size=size_for(kind) - 20)
    for text in tiny.TEXTS.values():
        assert tok.decode(ids(tok, text)) == text


@pytest.mark.filterwarnings("ignore:Only")
def test_marks_stay_inside_words():
    assert len(ids(train(tiny.byte_level(), corpus("hi"), vocab_size=1000), " नमस्ते")) == 1


def test_a_trained_member_wins_its_language():
    primary, text = tiny.byte_level(), documents("nl")[0]
    member = train(primary, corpus("nl"), vocab_size=340)
    assert (
        len(ids(PickBestTokenizer([primary, member]), text))
        <= len(ids(member, text))
        < len(ids(primary, text))
    )


def test_refusals_name_their_cause():
    with pytest.raises(ValueError, match="take 258"):
        train(tiny.byte_level(), corpus("nl"), vocab_size=200)
    with pytest.raises(ValueError, match="is a composite"):
        train(PickBestTokenizer([tiny.byte_level()]), corpus("nl"), vocab_size=300)
