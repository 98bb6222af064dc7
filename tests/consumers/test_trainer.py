"""`Trainer` with each stock collator, and the preprocessing that goes with it."""

import pytest
import torch
from transformers import (
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    DataCollatorForSeq2Seq,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
)

from tests import tiny
from tests.consumers import kit


def causal(tok):
    return [tok(text) for text in kit.SENTENCES], DataCollatorForLanguageModeling(tok, mlm=False)


def masked(tok):
    rows = [tok(text, return_special_tokens_mask=True) for text in kit.SENTENCES]
    return rows, DataCollatorForLanguageModeling(tok, mlm_probability=0.4)


def tagging(tok):
    """Each word's first token is labelled with the parity of the word's place."""
    rows = [tok(text.split(), is_split_into_words=True) for text in kit.SENTENCES]
    for row in rows:
        words = row.word_ids()
        pairs = zip([None, *words], words, strict=False)
        row["labels"] = [-100 if word in (None, before) else word % 2 for before, word in pairs]
    return rows, DataCollatorForTokenClassification(tok)


def seq2seq(tok):
    pairs = zip(kit.SENTENCES, reversed(kit.SENTENCES), strict=True)
    return [tok(source, text_target=target) for source, target in pairs], DataCollatorForSeq2Seq(tok)


@pytest.mark.parametrize(
    ("compose", "head", "kind", "prepare"),
    [
        (kit.gpt, "ForCausalLM", "gpt2", causal),
        (kit.bert, "ForMaskedLM", "bert", masked),
        (kit.bert, "ForTokenClassification", "bert", tagging),
        (kit.t5, "ForSeq2SeqLM", "t5", seq2seq),
    ],
)
def test_resuming_from_a_checkpoint_ends_with_the_same_weights(compose, head, kind, prepare, tmp_path):
    def trainer(tok, folder):
        rows, collator = prepare(tok)
        args = TrainingArguments(**kit.arguments(tmp_path / folder, 12, save_steps=6, logging_steps=3))
        return Trainer(
            kit.model(head, kind, tok), args, collator, list(map(dict, rows)), processing_class=tok
        )

    tok = compose()
    whole = trainer(tok, "whole")
    whole.train()
    losses = [entry["loss"] for entry in whole.state.log_history if "loss" in entry]
    assert losses[-1] < losses[0]
    assert len(kit.members_in(tok, [row["input_ids"] for row in whole.train_dataset])) >= 3

    checkpoint = tmp_path / "whole" / "checkpoint-6"
    reloaded = AutoTokenizer.from_pretrained(checkpoint)
    resumed = trainer(reloaded, "resumed")
    resumed.train(resume_from_checkpoint=str(checkpoint))
    assert reloaded.fingerprint() == tok.fingerprint()
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict())


def test_masking_hides_only_text():
    tok = kit.bert()
    rows = [tok(text) for text in kit.SENTENCES]
    batch = DataCollatorForLanguageModeling(
        tok, mlm_probability=1.0, mask_replace_prob=1, random_replace_prob=0
    )(rows)
    for row, ids, labels in zip(rows, batch["input_ids"], batch["labels"], strict=True):
        assert (
            labels[ids == tok.mask_token_id].tolist()
            == labels[labels != -100].tolist()
            == row.input_ids[1:-1]
        )


def test_targets_decode_to_their_texts():
    tok = kit.t5()
    rows, collator = seq2seq(tok)
    labels = collator(rows)["labels"]
    assert tok.batch_decode(labels.clamp(min=0), skip_special_tokens=True) == kit.SENTENCES[::-1]
    assert all(row[row != -100][-1] == tok.eos_token_id for row in labels)


@pytest.mark.parametrize("compose", [kit.bert, kit.gpt, kit.llama])
def test_labels_line_up_with_words(compose):
    tok = compose()
    rows, collator = tagging(tok)
    for text, row, labels in zip(kit.SENTENCES, rows, collator(rows)["labels"], strict=True):
        words = text.split()
        assert labels[labels != -100].tolist() == [place % 2 for place in range(len(words))]
        spelled = [tok.decode(row.input_ids[slice(*row.word_to_tokens(i))]) for i in range(len(words))]
        assert [word.replace(" ", "") for word in spelled] == words


@pytest.mark.parametrize("compose", [kit.bert, kit.gpt, kit.llama])
@pytest.mark.parametrize(
    ("language", "answer"),
    [("en", "brown fox"), ("fr", "élèves"), ("nl", "bruine vos"), ("hi", "विशाल"), ("zh", "我们喜欢中文")],
)
def test_answer_spans_map_back_through_strided_windows(compose, language, answer):
    tok, context = compose(), " ".join(tiny.TEXTS[language].split() * 4)
    start = context.rindex(answer)
    end = start + len(answer)
    options = {"truncation": "only_second", "max_length": 26, "stride": 8, "padding": "max_length"}
    windows = tok(
        ["the dog"], [context], return_overflowing_tokens=True, return_offsets_mapping=True, **options
    )
    assert len(windows.input_ids) > 1 and set(windows.overflow_to_sample_mapping) == {0}

    found = []
    for window, (ids, offsets) in enumerate(zip(windows.input_ids, windows.offset_mapping, strict=True)):
        inside = [at for at, sequence in enumerate(windows.sequence_ids(window)) if sequence == 1]
        if offsets[inside[0]][0] <= start and end <= offsets[inside[-1]][1]:
            first, *_, last = [at for at in inside if offsets[at][1] > start and offsets[at][0] < end] * 2
            assert windows.char_to_token(window, start, sequence_index=1) == first
            found += [context[offsets[first][0] : offsets[last][1]], tok.decode(ids[first : last + 1])]
    assert {text.strip() for text in found} == {answer}
