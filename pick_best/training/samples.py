"""Text that the model generates itself. It represents what the model knows and must not forget."""

from transformers import PreTrainedTokenizerFast

from ..evaluation.hardware import seeded
from ..evaluation.network import Network, document_start
from ..evaluation.scores import encode
from ..progress import tracked

_SAMPLE_TOKENS, _SAMPLES_AT_ONCE = 80, 40
# New tokens shorten the model's own language by a few percent, and the new language by a third or more.
_NEW_LANGUAGE_RATIO = 0.85


def generate_samples(
    network: Network, tokenizer: PreTrainedTokenizerFast, count: int, seed: int
) -> list[str]:
    """Sample `count` texts from an empty prompt, at temperature 1. An encoder gives an empty list."""
    if network.head is None:
        return []
    start, rows = document_start(tokenizer), []
    with seeded(seed, network.device):
        for done in tracked(range(0, count, _SAMPLES_AT_ONCE), "Generating sample text"):
            rows += network.sample([start] * min(_SAMPLES_AT_ONCE, count - done), _SAMPLE_TOKENS, top_k=0)
    # A sample may stop in the middle of a character.
    texts = (text.replace("\ufffd", "") for text in tokenizer.batch_decode(rows, skip_special_tokens=True))
    return [text for text in texts if text.strip()]


def in_other_languages(
    samples: list[str], base: PreTrainedTokenizerFast, tokenizer: PreTrainedTokenizerFast
) -> list[str]:
    """Return the samples that are not in the new language, because there the new tokens are wanted."""
    if not samples:
        return []
    sizes = zip(samples, encode(base, samples), encode(tokenizer, samples), strict=True)
    return [text for text, before, after in sizes if len(after) >= _NEW_LANGUAGE_RATIO * len(before)]
