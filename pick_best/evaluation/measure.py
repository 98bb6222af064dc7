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
from .excerpts import first_passage, read_corpora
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
    """Compare the token counts, the bits per byte and the generation speed of models on the same text.

    The models may have different tokenizers. Encoders are compared with the first model by the cosine
    similarity of their embeddings. It needs the `torch` extra.

    >>> result = evaluate(["HuggingFaceTB/SmolLM2-135M", "smollm2-hi"], "hindi-test.jsonl", speed=False)
    >>> result.rows[1].tokens < result.rows[0].tokens
    True

    Args:
        models: One model or a list of them. Each is a Hub id, a folder, a loaded model, or a tuple of a loaded
            model and its tokenizer. A loaded model is not changed.
        corpus: Text that none of the models was trained on, in any form that `read_texts` takes. In a list of
            paths, each one is measured separately.
        column: The column that holds the text. The default is `text`.
        excerpts: How many documents to sample from each corpus, with a fixed seed.
        characters: How many characters to read from the start of each document.
        speed: Measure how fast each model generates text.
        device: The device to run on, such as `"cpu"` or `"cuda:1"`. The default is a GPU if there is one.

    Returns:
        An `Evaluation`, whose `rows` hold the scores of each model on each corpus.
    """
    if excerpts < 1 or characters < 1:
        raise ValueError(f"Cannot measure {excerpts} excerpts of {characters} characters; pass 1 or more.")
    given = [item if isinstance(item, tuple) else (item, None) for item in _as_list(models)]
    if not given:
        raise ValueError("There is no model to evaluate; name at least one.")
    torch_device = find_device(device)
    samples = {
        name: [
            first_passage(text, characters)
            for text in random.Random(0).sample(texts, min(excerpts, len(texts)))
        ]
        for name, texts in read_corpora(corpus, column, _CHARACTERS_READ).items()
    }
    sources = [ModelSource(*pair) for pair in given]
    tokenizers = [source.base for source in sources]
    scores = []
    for (model, _), tokenizer, name in zip(given, tokenizers, model_names(sources), strict=True):
        source = sources.pop(0)  # Only one model is held at a time.
        loaded = model if isinstance(model, PreTrainedModel) else source.model
        scores.append(score_model(loaded, tokenizer, name, samples, torch_device, speed=speed))
        del loaded
    return side_by_side(scores, torch_device)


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
    """Group the rows by corpus. `scores` holds a list for each model, with its scores on each corpus."""
    groups = zip(*scores, strict=True)
    return Evaluation(device.type, [each.compared_with(group[0]) for group in groups for each in group])


def model_names(sources: Sequence[ModelSource]) -> list[str]:
    return tokenizer_names([source.name or "model" for source in sources])


def _as_list(models: Any) -> list[Any]:
    is_pair = (
        isinstance(models, tuple) and len(models) == 2 and isinstance(models[1], PreTrainedTokenizerFast)
    )
    return [models] if is_pair or isinstance(models, str | os.PathLike | torch.nn.Module) else list(models)
