"""The figures of one model on some texts."""

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from transformers import PreTrainedTokenizerFast

from ..runtime.ragged import Array
from .excerpts import opening
from .hardware import seeded
from .network import Network, document_start, not_finite, special_frame
from .results import Row

_TOKENS_AT_ONCE = 512
_PROMPTS, _PROMPT_CHARACTERS, _GENERATED_TOKENS = 4, 60, 32


@dataclass(frozen=True)
class Scores:
    row: Row
    embeddings: torch.Tensor | None
    """An encoder's, one for each text."""

    def beside(self, reference: "Scores") -> Row:
        ours, theirs = self.embeddings, reference.embeddings
        if ours is None or theirs is None or ours.shape != theirs.shape:
            return self.row
        return replace(self.row, similarity=torch.cosine_similarity(ours, theirs).mean().item())


def score(
    network: Network,
    tokenizer: PreTrainedTokenizerFast,
    texts: list[str],
    names: tuple[str, str],
    speed: bool,
) -> Scores:
    """`names` are those of the corpus and of the model."""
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
    pace = characters_per_second(network, tokenizer, texts) if speed else None
    return Scores(
        replace(row, bits_per_byte=bits_per_byte(network, tokenizer, texts), characters_per_second=pace), None
    )


def encode(tokenizer: PreTrainedTokenizerFast, texts: Sequence[str]) -> list[list[int]]:
    return tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]


def bits_per_byte(network: Network, tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> float:
    """Unlike a loss per token, this can be compared between tokenizers."""
    assert network.head is not None
    start, nats = document_start(tokenizer), 0.0
    room = network.context - len(start)
    rows = [
        start + ids[at : at + room] for ids in encode(tokenizer, texts) for at in range(0, len(ids), room)
    ]
    for index, states in each_states(network, rows):
        targets = torch.tensor(rows[index][len(start) :], device=network.device)
        nats += network.head.nats(states[len(start) - 1 : -1], targets).sum().item()
    if not math.isfinite(nats):
        raise not_finite("The model's loss")
    return nats / math.log(2) / _bytes(texts)


def embeddings(
    network: Network, tokenizer: PreTrainedTokenizerFast, texts: list[str], moved: Array | None = None
) -> torch.Tensor:
    """The mean of each text's last hidden states. `moved` has the model's id for each of the tokenizer's."""
    start, end = special_frame(tokenizer)  # Truncation by the tokenizer would stay switched on in it.
    rows = [start + ids[: network.context - len(start + end)] + end for ids in encode(tokenizer, texts)]
    rows = rows if moved is None else [moved[ids].tolist() for ids in rows]
    means = {index: states.mean(dim=0).cpu() for index, states in each_states(network, rows)}
    result = torch.stack([means[index] for index in sorted(means)])
    if not result.isfinite().all():
        raise not_finite("The model's output")
    return result


def characters_per_second(network: Network, tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> float:
    """The model goes on from the first words of a few texts, one at a time. Reading the prompts is timed too."""
    openings = encode(tokenizer, [opening(text, _PROMPT_CHARACTERS) for text in texts[:_PROMPTS]])
    prompts = [(document_start(tokenizer) + ids)[: network.context // 2] for ids in openings]
    with seeded(0, network.device):
        network.sample(prompts[:1], 1)  # The first call is slower than the rest.
        began = time.perf_counter()
        written = [network.sample([prompt], _GENERATED_TOKENS)[0] for prompt in prompts]
        seconds = time.perf_counter() - began
    return sum(map(len, tokenizer.batch_decode(written, skip_special_tokens=True))) / seconds


@torch.no_grad()
def each_states(network: Network, rows: list[list[int]]) -> Iterator[tuple[int, torch.Tensor]]:
    """The index and the states of each row that is not empty. Rows of like length are run together."""
    waiting = sorted((index for index, row in enumerate(rows) if row), key=lambda index: -len(rows[index]))
    while waiting:
        count = max(_TOKENS_AT_ONCE // len(rows[waiting[0]]), 1)
        batch, waiting = waiting[:count], waiting[count:]
        for index, states in zip(batch, network.states([rows[index] for index in batch]), strict=True):
            yield index, states[: len(rows[index])]


def _bytes(texts: list[str]) -> int:
    return sum(len(text.encode()) for text in texts)
