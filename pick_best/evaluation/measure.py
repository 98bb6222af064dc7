"""Measure several models on the same excerpts."""

import os
import random
from collections.abc import Sequence
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ..corpus.reader import Corpus
from ..embeddings.adapt import ModelSource
from ..report.naming import tokenizer_names
from .excerpts import opening, read_corpora
from .hardware import find_device, running_on
from .network import Network
from .results import Evaluation
from .scores import Scores, score

_CHARACTERS_READ = 50_000_000


def evaluate(
    models: Any,
    corpus: Corpus,
    *,
    column: str | None = None,
    excerpts: int = 40,
    characters: int = 500,
    speed: bool = True,
    device: str | None = None,
) -> Evaluation:
    """Tokens, bits per byte and speed of generation, for each of `models` on each corpus.

    A model is a Hub id, a folder, a loaded model, or a tuple of a loaded model and its tokenizer. All read the
    first `characters` of the same `excerpts` documents. Encoders are compared with the first by their embeddings.

    >>> result = evaluate(["gpt2", "gpt2-hi"], "hindi.jsonl")
    >>> [row.model for row in result.rows]
    ['gpt2', 'gpt2-hi']
    """
    if excerpts < 1 or characters < 1:
        raise ValueError(f"Cannot measure {excerpts} excerpts of {characters} characters; pass 1 or more.")
    given = [item if isinstance(item, tuple) else (item, None) for item in _listed(models)]
    if not given:
        raise ValueError("There is no model to evaluate; name at least one.")
    place = find_device(device)
    samples = {
        name: [
            opening(text, characters) for text in random.Random(0).sample(texts, min(excerpts, len(texts)))
        ]
        for name, texts in read_corpora(corpus, column, _CHARACTERS_READ).items()
    }
    sources = [ModelSource(*pair) for pair in given]
    tokenizers = [source.base for source in sources]
    scores = []
    for (model, _), tokenizer, name in zip(given, tokenizers, model_names(sources), strict=True):
        source = sources.pop(0)  # Only one model is held at a time.
        loaded = model if isinstance(model, PreTrainedModel) else source.model
        scores.append(score_model(loaded, tokenizer, name, samples, place, speed=speed))
        del loaded
    return side_by_side(scores, place)


def score_model(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerFast,
    name: str,
    samples: dict[str, list[str]],
    device: torch.device,
    *,
    speed: bool,
) -> list[Scores]:
    with running_on(model, device):
        network = Network(model)
        return [score(network, tokenizer, texts, (corpus, name), speed) for corpus, texts in samples.items()]


def side_by_side(scores: Sequence[Sequence[Scores]], device: torch.device) -> Evaluation:
    """`scores` has each model's scores on each corpus."""
    groups = zip(*scores, strict=True)
    return Evaluation(device.type, [each.beside(group[0]) for group in groups for each in group])


def model_names(sources: Sequence[ModelSource]) -> list[str]:
    return tokenizer_names([source.name or "model" for source in sources])


def _listed(models: Any) -> list[Any]:
    is_pair = (
        isinstance(models, tuple) and len(models) == 2 and isinstance(models[1], PreTrainedTokenizerFast)
    )
    return [models] if is_pair or isinstance(models, str | os.PathLike | torch.nn.Module) else list(models)
