"""whisper-tiny with more or fewer tokens, in `generate` and the speech pipeline."""

import copy

import numpy as np
import pytest
import torch
import transformers as tf

from pick_best import adapt_model, extend, prune
from tests.embeddings.test_adapt import EN, NL, rows

NAME = "openai/whisper-tiny"
SOUND = np.sin(np.arange(32000) / 7).astype(np.float32) / 10
WORDS = " snelle bruine"


@pytest.fixture(scope="module")
def base():
    return tf.AutoTokenizer.from_pretrained(NAME)


@pytest.fixture(scope="module")
def extended(base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    adapt_model(NAME, extend(base, iter([WORDS] * 3), new_tokens=2), output=folder)
    return str(folder)


class Dictate(tf.LogitsProcessor):
    """Makes the model write `ids` after its prompt, wherever Whisper's own rules allow each of them."""

    def __init__(self, ids):
        self.ids, self.start = ids, None

    def __call__(self, written, scores):
        self.start = self.start or written.shape[1]
        scores[:, self.ids[written.shape[1] - self.start]] += 1000
        return scores


def transcribe(name, generate_kwargs, **options):
    """Greedily, since beams are ranked by probabilities, which all change with the vocabulary."""
    pipeline = tf.pipeline("automatic-speech-recognition", name, device="cpu")
    return pipeline(SOUND, generate_kwargs={**generate_kwargs, "num_beams": 1}, **options)


def test_new_tokens_in_a_row_are_text_to_generate_and_to_the_pipeline(base, extended):
    processor = tf.AutoProcessor.from_pretrained(extended)
    model, tokenizer = tf.AutoModelForSpeechSeq2Seq.from_pretrained(extended), processor.tokenizer
    ids = tokenizer.encode(WORDS, add_special_tokens=False)
    assert len(ids) == 2 and set(ids) <= set(model.config.new_token_ids)
    assert torch.equal(rows(model)[-1], rows(tf.AutoModelForSpeechSeq2Seq.from_pretrained(NAME))[-1])

    def dictating(*ids):
        return {"language": "nl", "logits_processor": [Dictate([*ids, tokenizer.eos_token_id])]}

    features = processor(SOUND, sampling_rate=16000, return_tensors="pt")
    written = model.generate(**features, **dictating(*ids, *ids))
    assert tokenizer.decode(written[0], skip_special_tokens=True) == 2 * WORDS
    assert transcribe(extended, generate_kwargs=dictating(*ids, *ids))["text"] == 2 * WORDS


@pytest.mark.parametrize("change", ["extended", "pruned"])
def test_the_language_is_detected_and_the_timestamps_are_as_before(base, extended, change, tmp_path):
    options = {"return_timestamps": True, "return_language": True, "generate_kwargs": {"max_new_tokens": 8}}
    before = transcribe(NAME, **options)
    if change == "pruned":
        adapt_model(NAME, prune(base, iter([before["text"], EN]), vocab_size=3000), output=tmp_path)
    assert (
        before["chunks"]
        and transcribe(extended if change == "extended" else str(tmp_path), **options) == before
    )


def test_nothing_may_follow_the_timestamps(base):
    tokenizer = copy.deepcopy(base)
    tokenizer.add_tokens([NL[:5]])
    with pytest.raises(ValueError, match=r"for a timestamp.*pick-best extend"):
        adapt_model(NAME, tokenizer)
    with pytest.raises(ValueError, match="cannot be padded"):
        adapt_model(NAME, base, pad_to_multiple_of=64)
