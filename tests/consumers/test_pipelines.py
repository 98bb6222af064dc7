"""`pipeline` for generation, fill-mask and NER, each loaded from a folder."""

import pytest
import torch
from transformers import pipeline

from tests import tiny
from tests.consumers import kit


def load(task, model, tok, folder):
    model.save_pretrained(folder)
    tok.save_pretrained(folder)
    return pipeline(task, str(folder), device="cpu")


@pytest.mark.parametrize("compose", [kit.gpt, kit.llama])
def test_generation_finishes_the_sentences_that_a_model_learned(compose, tmp_path):
    tok, texts = compose(), kit.SENTENCES[:4]
    model = kit.model("ForCausalLM", "gpt2", tok).eval()
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    batch = tok([text + tok.eos_token for text in texts], padding=True, return_tensors="pt")
    for _ in range(80):
        optimizer.zero_grad()
        model(**batch, labels=batch.input_ids.where(batch.attention_mask == 1, -100)).loss.backward()
        optimizer.step()

    generate = load("text-generation", model, tok, tmp_path)
    prompts = [" ".join(text.split()[:2]) for text in texts]
    results = generate(prompts, do_sample=False, max_new_tokens=30, batch_size=4, return_full_text=False)
    assert [result[0]["generated_text"].lstrip() for result in results] == [t.split(" ", 2)[2] for t in texts]


def test_fill_mask_offers_another_members_word(tmp_path):
    tok = kit.bert()
    model, word = kit.model("ForMaskedLM", "bert", tok), tok.convert_tokens_to_ids("langue")
    assert kit.members_in(tok, [[word]]) != {0}
    model.get_output_embeddings().bias.data[word] = 100
    fill = load("fill-mask", model, tok, tmp_path)
    best = fill("Nous aimons la [MASK] française")[0]
    assert (best["token"], best["token_str"]) == (word, "langue")
    assert best["sequence"] == "Nous aimons la langue française"


def entities(tok, text, folder, strategy="first"):
    """What a model that starts an entity at every token finds."""
    model = kit.model("ForTokenClassification", "bert", tok, id2label={0: "B-X", 1: "O"})
    model.classifier.bias.data[0] = 100
    found = load("ner", model, tok, folder)(text, aggregation_strategy=strategy)
    return [(entity["word"], entity["start"], entity["end"]) for entity in found]


@pytest.mark.parametrize(
    ("winner", "text"),
    [
        (0, "The dogs jumping, over the lazy fox!"),
        (1, "我们喜欢中文。😀"),
        (2, "Hallo wereld! De snelle honden, en het strand."),
        (3, "नमस्ते दुनिया। भारत देशक है।"),
        (4, "Nous aimons les cafés, Bonjour tout le monde!"),
    ],
)
@pytest.mark.parametrize("granularity", ["word", "text"])
def test_ner_groups_tokens_into_the_words_that_bert_has(winner, text, granularity, tmp_path):
    tok = kit.bert(granularity)
    tokens = tok(text, add_special_tokens=False, return_offsets_mapping=True)
    assert winner in {token.member for token in tok.explain(text).tokens}
    stock = entities(tiny.wordpiece(*tiny.TEXTS, lowercase=False), text, tmp_path)
    found = entities(tok, text, tmp_path)
    # One token may hold several of BERT's words.
    ends = {end for *_, end in stock} & {end for _, end in tokens.offset_mapping}
    if granularity == "word":  # A run of ideographs, or of signs, is one word.
        ends -= {1, 7} if winner == 1 else set()
    assert [end for *_, end in found] == sorted(ends) and len(ends) > 1
    assert [word.strip() for word, *_ in found] == [text[start:end].strip() for _, start, end in found]


@pytest.mark.parametrize("strategy", ["simple", "first", "average", "max"])
def test_ner_on_the_primarys_language_is_the_stock_one(strategy, tmp_path):
    stock, text = tiny.wordpiece(lowercase=False), "the dogs jumping,over the lazy fox!"
    assert entities(kit.bert(), text, tmp_path, strategy) == entities(stock, text, tmp_path, strategy)


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
def test_ner_splits_at_spaces_where_the_stock_tokenizer_does(tmp_path):
    text = "Hello, Bonjour wereld! नमस्ते दुनिया"
    assert [word.strip() for word, *_ in entities(kit.gpt(), text, tmp_path)] == text.split()
