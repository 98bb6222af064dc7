"""Score one model on some texts."""

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from transformers import PreTrainedTokenizerFast

from ..runtime.ragged import Array
from .excerpts import first_passage
from .hardware import seeded
from .network import Network, document_start, not_finite, surrounding_special_ids
from .results import Row

_TOKENS_AT_ONCE = 512
_PROMPTS, _PROMPT_CHARACTERS, _GENERATED_TOKENS = 4, 60, 32


@dataclass(frozen=True)
class Scores:
    row: Row
    embeddings: torch.Tensor | None
    """An encoder's embedding of each text. A decoder has none."""

    def compared_with(self, reference: "Scores") -> Row:
        embedded, expected = self.embeddings, reference.embeddings
        if embedded is None or expected is None or embedded.shape != expected.shape:
            return self.row
        return replace(self.row, similarity=torch.cosine_similarity(embedded, expected).mean().item())


def score(
    network: Network,
    tokenizer: PreTrainedTokenizerFast,
    texts: list[str],
    names: tuple[str, str],
    speed: bool,
) -> Scores:
    """Score a model. `names` holds the name of the corpus and the name of the model."""
    rows = encode(tokenizer, texts)
    row = Row(*names, len(texts), _bytes(texts), sum(map(len, rows)))
    if network.head is None:
        return Scores(row, embeddings(network, tokenizer, texts))
    unknown = tokenizer.unk_token_id
    if any(unknown in ids and tokenizer.unk_token not in text for ids, text in zip(rows, texts, strict=True)):
        warnings.warn(
            f"{names[1]} has unknown tokens in {names[0]}. They lose text, so its bits per byte are too low.",
            stacklevel=2,
        )
    rate = characters_per_second(network, tokenizer, texts) if speed else None
    return Scores(
        replace(row, bits_per_byte=bits_per_byte(network, tokenizer, texts), characters_per_second=rate), None
    )


def encode(tokenizer: PreTrainedTokenizerFast, texts: Sequence[str]) -> list[list[int]]:
    return tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]


def bits_per_byte(network: Network, tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> float:
    """Return the loss in bits per UTF-8 byte. Unlike a loss per token, it is comparable between tokenizers."""
    assert network.head is not None
    start, nats = document_start(tokenizer), 0.0
    capacity = network.context - len(start)
    rows = [
        start + ids[at : at + capacity]
        for ids in encode(tokenizer, texts)
        for at in range(0, len(ids), capacity)
    ]
    for index, states in iter_states(network, rows):
        targets = torch.tensor(rows[index][len(start) :], device=network.device)
        nats += network.head.nats(states[len(start) - 1 : -1], targets).sum().item()
    if not math.isfinite(nats):
        raise not_finite("The model's loss")
    return nats / math.log(2) / _bytes(texts)


def embeddings(
    network: Network, tokenizer: PreTrainedTokenizerFast, texts: list[str], moved: Array | None = None
) -> torch.Tensor:
    """Return the mean of each text's last hidden states. `moved` maps the tokenizer's ids to the model's."""
    start, end = surrounding_special_ids(tokenizer)
    # The ids are truncated here, because the tokenizer would keep its truncation setting after the call.
    rows = [start + ids[: network.context - len(start + end)] + end for ids in encode(tokenizer, texts)]
    rows = rows if moved is None else [moved[ids].tolist() for ids in rows]
    means = {index: states.mean(dim=0).cpu() for index, states in iter_states(network, rows)}
    result = torch.stack([means[index] for index in sorted(means)])
    if not result.isfinite().all():
        raise not_finite("The model's output")
    return result


def characters_per_second(network: Network, tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> float:
    """Time the model as it continues a few texts, one at a time. The time includes reading the prompts."""
    openings = encode(tokenizer, [first_passage(text, _PROMPT_CHARACTERS) for text in texts[:_PROMPTS]])
    prompts = [(document_start(tokenizer) + ids)[: network.context // 2] for ids in openings]
    with seeded(0, network.device):
        network.sample(prompts[:1], 1)  # The first call is slower than the rest.
        began = time.perf_counter()
        written = [network.sample([prompt], _GENERATED_TOKENS)[0] for prompt in prompts]
        seconds = time.perf_counter() - began
    return sum(map(len, tokenizer.batch_decode(written, skip_special_tokens=True))) / seconds


@torch.no_grad()
def iter_states(network: Network, rows: list[list[int]]) -> Iterator[tuple[int, torch.Tensor]]:
    """Yield the index and the hidden states of each non-empty row. Rows of similar length share a batch."""
    waiting = sorted((index for index, row in enumerate(rows) if row), key=lambda index: -len(rows[index]))
    while waiting:
        count = max(_TOKENS_AT_ONCE // len(rows[waiting[0]]), 1)
        batch, waiting = waiting[:count], waiting[count:]
        for index, states in zip(batch, network.states([rows[index] for index in batch]), strict=True):
            yield index, states[: len(rows[index])]


def _bytes(texts: list[str]) -> int:
    return sum(len(text.encode()) for text in texts)
