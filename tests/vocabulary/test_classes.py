"""What worked with the base's class works with the result."""

import json
import os
import pickle
import subprocess
import sys

import pytest
import transformers
from tokenizers import Tokenizer, normalizers, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from pick_best import extend, merge, prune, train, verify
from pick_best.runtime.members.behaviour import added_methods
from pick_best.training.tokenizer import make_extension
from pick_best.vocabulary.base import editable_spec
from pick_best.vocabulary.classes.pipeline import CLASS_NOTE, FILE_NOTE
from pick_best.vocabulary.editing.spec import append_pieces, spec_of
from pick_best.vocabulary.grown import build_tokenizer
from tests import tiny
from tests.vocabulary.cases import corpus, documents, ids, named

TOOLS = {
    "extend": lambda base: extend(base, corpus("nl"), new_tokens=20),
    "merge": lambda base: merge(base, tiny.byte_level("nl"), new_tokens=20),
    "prune": lambda base: prune(base, corpus("en"), vocab_size=len(base) - 10),
    "train": lambda base: train(base, corpus("nl"), vocab_size=len(base) - 10),
}
WITH_BEHAVIOUR = [
    *("CodeLlama", "Lasr", "LayoutLMv2", "LayoutLMv3", "LayoutXLM", "Luke", "MBart", "MBart50", "MarkupLM"),
    *("Nllb", "Nougat", "SeamlessM4T", "Splinter", "Udop", "DPRReader"),
]
WITHOUT = ["Bert", "CodeGen", "Cohere", "GPT2", "GPTNeoX", "Llama", "Qwen2", "Roberta", "T5", "XLMRoberta"]
STEPS = "Steps:\n\n1. Go"

pytestmark = pytest.mark.filterwarnings("ignore:Only")


def saved(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    return folder


def in_transformers_4(folder, expression, **options):
    if "PICK_BEST_OTHER_PYTHON" not in os.environ:
        pytest.skip("Set PICK_BEST_OTHER_PYTHON to a Python with transformers 4.")
    script = (
        "import json, sys; from transformers import AutoTokenizer\n"
        f"tok = AutoTokenizer.from_pretrained(sys.argv[1], **{options!r}); print(json.dumps({expression}))"
    )
    return json.loads(subprocess.check_output([os.environ["PICK_BEST_OTHER_PYTHON"], "-c", script, folder]))


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("name", [*WITH_BEHAVIOUR, *WITHOUT])
def test_the_result_has_the_class_of_its_base(tmp_path, name, tool):
    base = named(name)
    assert bool(added_methods(type(base))) == (name in WITH_BEHAVIOUR)
    tok = TOOLS[tool](base)
    loaded = AutoTokenizer.from_pretrained(saved(tok, tmp_path))
    assert isinstance(tok, type(base)) and type(loaded) is type(base)
    assert spec_of(loaded) == spec_of(tok)
    assert loaded.get_vocab() != base.get_vocab()
    assert set(loaded.all_special_tokens) == set(base.all_special_tokens)


def language_tags(tok):
    batch = tok("de hond", text_target="de vos")
    return [tok.convert_ids_to_tokens(batch[key][0]) for key in ("input_ids", "labels")]


@pytest.mark.parametrize("tool", TOOLS)
def test_nllb_tags_the_languages_that_it_is_given(tmp_path, tool):
    base = named("Nllb")
    base.src_lang, base.tgt_lang = "nld_Latn", "hin_Deva"
    tok = TOOLS[tool](base)
    assert language_tags(tok) == language_tags(AutoTokenizer.from_pretrained(saved(tok, tmp_path)))
    assert language_tags(tok) == ["nld_Latn", "hin_Deva"]
    loaded = AutoTokenizer.from_pretrained(tmp_path, src_lang="fra_Latn", tgt_lang="deu_Latn")
    assert language_tags(loaded) == ["fra_Latn", "deu_Latn"]


def test_nllb_and_llama_are_the_same_in_transformers_4(tmp_path):
    options, call = (
        {"src_lang": "fra_Latn", "tgt_lang": "deu_Latn"},
        "dict(tok('de hond', text_target='de vos'))",
    )
    for name, settings in (("Nllb", {}), ("Llama", {"add_eos_token": True, "add_prefix_space": True})):
        folder = saved(TOOLS["extend"](named(name, **settings)), tmp_path / name)
        expected = AutoTokenizer.from_pretrained(folder, **options)("de hond", text_target="de vos")
        assert in_transformers_4(folder, call, **options) == dict(expected)


def test_llama_without_a_first_space_is_the_same_in_transformers_4(tmp_path):
    base = named("Llama", add_prefix_space=False)
    assert in_transformers_4(saved(TOOLS["extend"](base), tmp_path), "tok.tokenize('the')") == base.tokenize(
        "the"
    )


def test_code_llama_still_fills_in_the_middle():
    tok = TOOLS["extend"](named("CodeLlama"))
    tokens = tok.convert_ids_to_tokens(tok("the <FILL_ME> return").input_ids)
    assert [token for token in tokens if "<" in token] == ["<s>", "▁<PRE>", "▁<SUF>", "▁<MID>"]


@pytest.fixture
def whisper(tmp_path):
    model = spec_of(tiny.byte_level())["model"]
    tasks = ["translate", "transcribe", "startoflm", "startofprev", "nocaptions", "notimestamps"]
    special = [f"<|{name}|>" for name in ["startoftranscript", *LANGUAGES, *tasks]]
    vocab = {**model["vocab"], "": len(model["vocab"]), "<|endoftext|>": len(model["vocab"]) + 1}
    tok = transformers.WhisperTokenizer(
        vocab, list(map(tuple, model["merges"])), extra_special_tokens=special
    )
    tok.add_tokens([f"<|{step * 0.02:.2f}|>" for step in range(100)])
    tok.set_prefix_tokens()
    folder = saved(tok, tmp_path / "whisper")
    (folder / "normalizer.json").write_text('{"colour": "color"}')
    return folder


@pytest.mark.parametrize("tool", TOOLS)
def test_whisper_keeps_its_prompt_and_its_timestamps(tmp_path, whisper, tool):
    folder = saved(TOOLS[tool](AutoTokenizer.from_pretrained(whisper)), tmp_path / "out")
    tok = AutoTokenizer.from_pretrained(folder, language="dutch", task="translate")
    prompt = ["<|startoftranscript|>", "<|nl|>", "<|translate|>", "<|notimestamps|>"]
    assert tok.convert_ids_to_tokens(tok("de hond").input_ids)[:4] == prompt
    timed = ids(tok, "<|0.00|> de snelle hond<|1.00|>")
    assert tok.decode(timed) == " de snelle hond"
    assert tok.decode(timed, output_offsets=True)["offsets"] == [
        {"text": " de snelle hond", "timestamp": (0, 1)}
    ]
    assert tok.get_prompt_ids("de snelle hond").tolist()[1:] == timed[1:-1]
    assert tok.normalize("Colour") == "color"


def test_only_whispers_special_tokens_move(whisper):
    base, tok = AutoTokenizer.from_pretrained(whisper), extend(whisper, corpus("hi"), new_tokens=20)
    vocab = tok.get_vocab()
    assert all(
        vocab[token] == index + 20 * (index >= base.eos_token_id) for token, index in base.get_vocab().items()
    )
    assert "only with its own pattern" in tok.summary.notes[0] and "moved up" in tok.summary.notes[1]
    assert verify(tok, base, corpus=iter(["a<|endoftext|>"])).ok
    base.add_tokens(["after the timestamps"])
    assert verify(base, whisper).checks["ids"].failed


def test_a_pipeline_that_a_class_with_behaviour_cannot_load_is_refused():
    with pytest.raises(ValueError, match=r"NllbTokenizer, whose own methods .* Leave out --symbols"):
        extend(named("Nllb"), corpus("nl"), new_tokens=5, symbols=["<x>"])

    class Shouting(PreTrainedTokenizerFast):
        def decode(self, *args, **kwargs):
            return super().decode(*args, **kwargs).upper()

    with pytest.raises(ValueError, match=r"Shouting, whose own methods \(decode\)"):
        extend(Shouting(tokenizer_object=tiny.byte_level().backend_tokenizer), corpus("nl"), new_tokens=5)


def test_lost_helper_methods_are_named():
    with pytest.warns(UserWarning, match="without get_sentinel_token_ids"):
        extend(named("T5"), corpus("nl"), new_tokens=5, symbols=["<x>"])


@pytest.mark.parametrize("name", ["GPT2", "Qwen2"])
def test_a_named_class_gives_the_right_ids_or_an_error(tmp_path, name):
    kind = getattr(transformers, f"{name}Tokenizer")
    dutch, hindi = (extend(named(name), corpus(language), new_tokens=40) for language in ("nl", "hi"))
    assert ids(kind.from_pretrained(saved(dutch, tmp_path / "nl")), tiny.TEXTS["nl"]) == ids(
        dutch, tiny.TEXTS["nl"]
    )
    checkpoint = AutoTokenizer.from_pretrained(saved(hindi, tmp_path / "hi"), trust_remote_code=False)
    for folder in (tmp_path / "hi", saved(checkpoint, tmp_path / "checkpoint")):
        with pytest.raises(AttributeError, match="model conflicts"):
            kind.from_pretrained(folder)
    assert in_transformers_4(
        tmp_path / "hi", f"tok.encode({tiny.TEXTS['hi']!r})", trust_remote_code=False
    ) == ids(hindi, tiny.TEXTS["hi"])


@pytest.fixture
def digits_apart(tmp_path):
    """As SmolLM2: the class drops a step that the file has."""
    base = named("GPT2")
    spec = editable_spec(base, "test")
    append_pieces(spec, ["ĊĊ"])
    spec["model"]["merges"].insert(0, ["Ċ", "Ċ"])
    file = str(saved(build_tokenizer(spec, base), tmp_path / "base") / "tokenizer.json")
    backend = Tokenizer.from_file(file)
    backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), backend.pre_tokenizer])
    backend.save(file)
    assert from_file(tmp_path / "base") != from_class(tmp_path / "base")
    return tmp_path / "base"


def from_file(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json")).encode(STEPS).tokens


def from_class(folder):
    return AutoTokenizer.from_pretrained(folder).tokenize(STEPS)


def test_the_text_of_the_base_keeps_its_tokens_in_each_runtime(tmp_path, digits_apart):
    tok = extend(digits_apart, iter(["kat 1999"] * 9), new_tokens=10)
    again = AutoTokenizer.from_pretrained(saved(tok, tmp_path / "extended"))
    results = {
        "extended": tok,
        "twice": extend(tok, iter(["muis"]), new_tokens=2),
        "adapted": build_tokenizer(spec_of(again), again),
        "pruned": prune(digits_apart, iter([STEPS, "\n\n"]), vocab_size=300),
    }
    for name, result in results.items():
        folder = saved(result, tmp_path / name)
        assert (from_file(folder), from_class(folder)) == (from_file(digits_apart), from_class(digits_apart))
    assert tok.tokenize("1999") == list("1999")


def test_the_file_is_found_in_a_subfolder(tmp_path, digits_apart):
    Tokenizer.from_file(str(digits_apart / "tokenizer.json")).model.save(str(digits_apart))
    base = AutoTokenizer.from_pretrained(tmp_path, subfolder=digits_apart.name)
    assert from_file(saved(extend(base, corpus("nl"), new_tokens=5), tmp_path / "out")) == from_file(
        digits_apart
    )


def test_a_changed_pattern_starts_from_the_file(tmp_path, digits_apart):
    tok = extend(digits_apart, corpus("hi"), new_tokens=40)
    assert FILE_NOTE in tok.summary.notes
    folder = saved(tok, tmp_path / "out")
    assert from_file(folder) == from_class(folder) == from_file(digits_apart)
    assert verify(folder, digits_apart, corpus=iter([STEPS])).ok


def test_a_kept_text_that_the_class_splits_in_its_own_way_does_not_cost_the_new_pattern(
    tmp_path, digits_apart
):
    hindi = extend(digits_apart, corpus("hi"), new_tokens=200)
    for tok in (
        extend(digits_apart, corpus("hi"), new_tokens=200, keep=iter([STEPS])),
        merge(digits_apart, hindi, keep=iter([STEPS])),
    ):
        folder = saved(tok, tmp_path / "out")
        assert from_file(folder) == from_class(folder) == from_class(digits_apart)
        assert len(ids(tok, " नमस्ते")) == 1
        assert CLASS_NOTE in tok.summary.notes
        assert verify(folder, digits_apart, corpus=iter([STEPS])).ok


def test_a_kept_text_keeps_its_tokens_in_each_runtime_while_the_pattern_stays(tmp_path, digits_apart):
    dutch = extend(digits_apart, iter(["kat 1999"] * 9), new_tokens=10, keep=iter([STEPS]))
    assert not any("99" in token for token in dutch.get_vocab())  # The file could never produce it.
    for tok in (dutch, extend(digits_apart, corpus("hi"), new_tokens=40, keep=iter([STEPS]), llama_cpp=True)):
        folder = saved(tok, tmp_path / "out")
        assert (from_file(folder), from_class(folder)) == (from_file(digits_apart), from_class(digits_apart))
    with pytest.raises(ValueError, match="leave out --symbols or --keep"):
        extend(digits_apart, corpus("nl"), new_tokens=5, keep=iter([STEPS]), symbols=["café"])


def test_a_models_samples_do_not_bar_the_new_pattern(digits_apart):
    base = AutoTokenizer.from_pretrained(digits_apart)
    tok, _ = make_extension(base, documents("hi"), [STEPS, "the dog"], [], new_tokens=200)
    assert len(ids(tok, " नमस्ते")) == 1


@pytest.mark.parametrize("language", ["nl", "hi"])
def test_the_callers_edit_of_a_pipeline_outranks_the_file_and_the_class(tmp_path, digits_apart, language):
    base = AutoTokenizer.from_pretrained(digits_apart)
    base.backend_tokenizer.normalizer = normalizers.Replace("!", "?")
    folder = saved(extend(base, corpus(language), new_tokens=5), tmp_path / "out")
    assert AutoTokenizer.from_pretrained(folder).tokenize("!") == ["?"]


def test_a_result_is_unpickled_in_a_new_process():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).src_lang)"
    tok = TOOLS["extend"](named("Nllb", src_lang="nld_Latn"))
    assert (
        subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(tok)).strip()
        == b"nld_Latn"
    )
