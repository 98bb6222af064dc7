"""xgrammar and llguidance, as vLLM's structured output calls them."""

import llguidance
import llguidance.hf
import pytest
import xgrammar
from tokenizers import Tokenizer

from pick_best import PickBestTokenizer
from tests.consumers import kit

TEXT = '{"a": "Nous aimons la langue française, भारत एक विशाल देश है। 我们喜欢中文。"}'
pytestmark = pytest.mark.parametrize("compose", [kit.gpt, kit.llama])


def ids_of(tok, text):
    """As a model writes them, after other text and so with no dummy prefix."""
    start = tok.encode("\n", add_special_tokens=False)
    ids = tok.encode("\n" + text, add_special_tokens=False)
    assert ids[: len(start)] == start and len(kit.members_in(tok, [ids])) >= 3
    return ids[len(start) :]


def written(tok):
    """The bytes of each id that the primary has a way to write. A byte-level one can write them all."""
    names = tok.convert_ids_to_tokens(range(len(tok)))
    table = {i: data for i, data in enumerate(tok.token_bytes()) if data and not names[i].startswith("\x1a")}
    assert len(table) > 0.9 * len(tok)
    return {index: data for index, data in table.items() if data != b"\xff"}  # llguidance reserves that byte.


def test_xgrammar_reads_each_tokens_bytes_and_follows_a_grammar(compose):
    tok = compose()
    info = xgrammar.TokenizerInfo.from_huggingface(tok)
    read = info.decoded_vocab
    assert {index: read[index] for index in written(tok)} == written(tok)
    matcher = xgrammar.GrammarMatcher(xgrammar.GrammarCompiler(info).compile_builtin_json_grammar())
    assert not matcher.accept_token(tok.convert_tokens_to_ids(tok.tokenize("भारत")[-1]))
    assert all(map(matcher.accept_token, [*ids_of(tok, TEXT), tok.eos_token_id]))


def test_llguidance_reads_each_tokens_bytes_and_follows_a_grammar(compose):
    tok = compose()
    theirs = llguidance.hf.from_tokenizer(tok)
    assert theirs.vocab_size == len(tok)
    assert {index: theirs.decode_bytes([index]) for index in written(tok)} == written(tok)
    assert theirs.decode_str(theirs.tokenize_str(TEXT)).strip() == TEXT
    matcher = llguidance.LLMatcher(theirs, llguidance.LLMatcher.grammar_from_json_schema({"type": "object"}))
    assert matcher.consume_tokens(ids_of(tok, TEXT)) and matcher.is_accepting()


def test_the_description_has_every_id_and_encodes_to_ids_of_the_same_text(compose):
    tok = compose()
    tok.add_tokens(["<later>"])
    described = Tokenizer.from_str(tok.backend_tokenizer.to_str())
    assert described.get_vocab() == tok.get_vocab()
    assert tok.decode(described.encode(TEXT + "<later>").ids, skip_special_tokens=True) == TEXT + "<later>"


@pytest.mark.parametrize("granularity", ["span", "text"])
def test_names_that_they_would_misread_are_refused(compose, granularity):
    tok = PickBestTokenizer(compose().tokenizers, granularity=granularity)
    with pytest.raises(ValueError, match="needs granularity 'word'"):
        xgrammar.TokenizerInfo.from_huggingface(tok)
