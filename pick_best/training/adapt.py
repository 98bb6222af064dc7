"""From a model and a corpus to a model that needs fewer tokens."""

import os
import random
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedTokenizerFast

from ..corpus.reader import Corpus
from ..embeddings.adapt import Model, ModelSource
from ..embeddings.fitting import Adaptation
from ..evaluation.excerpts import read_corpora
from ..evaluation.hardware import find_device, running_on
from ..evaluation.measure import side_by_side
from ..evaluation.network import Network
from ..evaluation.results import FILE_NAME, Evaluation
from ..evaluation.scores import Scores, encode, score
from ..outputs import MODEL, protect_inputs
from ..runtime.members.sources import Source
from ..runtime.storage.folder import staged
from ..vocabulary.summary import Summary
from .home import in_other_languages, write_samples
from .plan import DEFAULT_TOKENS, Plan
from .resume import resume_file
from .texts import Texts, joined
from .tokenizer import make_composite, make_extension
from .trainer import Lessons, Trainer, Training
from .vocabulary import Vocabulary, check_teachable

OWN_SAMPLES = "the model's own samples"
_HELD_SAMPLES = 16


@dataclass(frozen=True)
class TrainedAdaptation(Adaptation):
    training: Training = field(repr=False)
    evaluation: Evaluation = field(repr=False)
    """The original and the result, on held-out text."""
    summaries: list[Summary] = field(repr=False)
    """If the tokenizer was made too: that of the extension, or of each new member."""


def adapt_model(
    model: Model,
    tokenizer: Source | None = None,
    *,
    corpus: Corpus | None = None,
    keep: Corpus | None = None,
    column: str | None = None,
    composite: bool = False,
    new_tokens: int | None = None,
    vocab_size: int | None = None,
    llama_cpp: bool = False,
    train_tokens: int | None = None,
    seed: int = 0,
    device: str | None = None,
    base: Source | None = None,
    pad_to_multiple_of: int | None = None,
    unrelated: bool = False,
    output: "str | os.PathLike[str] | None" = None,
) -> Any:
    """A copy of `model` with a row for each id of `tokenizer`, which is also saved to `output` if given.

    A token that the model knows keeps its row, and a new one starts from the old pieces that spell it. With a
    `corpus`, the new rows are then trained on `train_tokens` of it, and text like `keep` is protected. Without a
    `tokenizer`, one is made from the corpus: an extension by `new_tokens`, or a `composite` with a member
    of `vocab_size` for each corpus.

    `base` is the tokenizer that the model was trained with, if that is not the one saved beside it.
    A tokenizer that was not made from that one is refused, unless `unrelated` is set.

    >>> model = adapt_model("gpt2", corpus="hindi.jsonl", output="gpt2-hi")
    >>> tokenizer = model.adaptation.tokenizer
    """
    making = {
        "composite": composite or None,
        "new_tokens": new_tokens,
        "vocab_size": vocab_size,
        "llama_cpp": llama_cpp or None,
    }
    if corpus is None:
        training = {"keep": keep, "column": column, "train_tokens": train_tokens, "device": device}
        _refuse(
            {**making, **training, "seed": seed or None}, "is for training, so it needs --corpus (corpus=...)"
        )
        if tokenizer is None:
            raise ValueError("Name a tokenizer, or pass --corpus (corpus=...) to have one made.")
    if tokenizer is not None:
        _refuse(making, "is for making a tokenizer, but one is named; leave out one of the two")
    if new_tokens is not None and new_tokens < 1:
        raise ValueError(f"Cannot train {new_tokens} new tokens; pass 1 or more, or leave the size out.")
    if composite:
        _refuse({"llama_cpp": llama_cpp or None}, "is for an extension, as llama.cpp cannot run a composite")
        _refuse(
            {"new_tokens": new_tokens}, "is for an extension; size a composite's members with --vocab-size"
        )
    else:
        _refuse({"vocab_size": vocab_size}, "is for --composite; size an extension with --new-tokens")
    plan = Plan(DEFAULT_TOKENS if train_tokens is None else train_tokens, seed)
    source = ModelSource(model, base)
    if output is not None:
        source.check_output(output)
        protect_inputs(Path(output), MODEL, inputs=[model, tokenizer, base], corpora=[corpus, keep])
    fitting: dict[str, Any] = {"pad_to_multiple_of": pad_to_multiple_of, "unrelated": unrelated}
    if corpus is None:
        source.fit(tokenizer, **fitting)
    else:
        place = find_device(device)
        new, old = source.check(source.base if tokenizer is None else tokenizer, **fitting)
        run = Run(source, corpus, keep, column, plan, place)
        if tokenizer is not None:
            check_teachable(new, old, joined(run.texts.training))
        before = run.meet_original()
        if tokenizer is None:
            tokenizer = run.make_tokenizer(composite, vocab_size if composite else new_tokens, llama_cpp)
        source.fit(tokenizer, **fitting)
        run.train(before, None if output is None else resume_file(Path(output)))
    if output is not None:
        _save(source, Path(output))
    return source.result


class Run:
    """The steps of training, in order. The one model is first the original, and then the result."""

    def __init__(
        self,
        source: ModelSource,
        corpus: Corpus,
        keep: Corpus | None,
        column: str | None,
        plan: Plan,
        device: torch.device,
    ) -> None:
        self._source, self._plan, self._device = source, plan, device
        self.texts = Texts.split(read_corpora(corpus, column, plan.corpus_characters), plan.seed)
        self.texts.require_held_out()
        self._keep = [] if keep is None else joined(read_corpora(keep, column, plan.corpus_characters))
        self._kept = Texts.split({"kept text": self._keep}, plan.seed)
        self._samples: list[str] = []
        self._summaries: list[Summary] = []
        self._held_out = {**self.texts.held_out, **self._kept.held_out}

    def meet_original(self) -> list[Scores]:
        """Take the original's samples and its scores, before it is changed."""
        with running_on(self._source.model, self._device):
            network, base = Network(self._source.model), self._source.base
            earlier = set(getattr(network.model.config, "new_token_ids", ()))
            if not all(map(earlier.isdisjoint, encode(base, joined(self.texts.held_out)))):
                warnings.warn(
                    "The corpus has tokens that an earlier `adapt` added, and their rows now stay as they are. To "
                    "train those, stop and name the original model, with this one's folder as the tokenizer.",
                    stacklevel=3,
                )
            samples = write_samples(network, base, self._plan.samples + _HELD_SAMPLES, self._plan.seed)
            if samples:
                self._held_out[OWN_SAMPLES], self._samples = samples[:_HELD_SAMPLES], samples[_HELD_SAMPLES:]
            return self._scores(network, base, "original")

    def make_tokenizer(self, composite: bool, size: int | None, llama_cpp: bool) -> PreTrainedTokenizerFast:
        base, corpora = self._source.base, self.texts.training
        if composite:
            tokenizer, self._summaries = make_composite(base, corpora, size)
        else:
            tokenizer, self._summaries = make_extension(
                base, joined(corpora), self._samples, self._keep, new_tokens=size, llama_cpp=llama_cpp
            )
        return tokenizer

    def lessons(self, vocabulary: Vocabulary) -> Lessons:
        samples = in_other_languages(self._samples, vocabulary.base, vocabulary.tokenizer)
        kept = joined(self._kept.training)
        random.Random(self._plan.seed).shuffle(kept)
        return Lessons(joined(self.texts.training), joined(self.texts.held_out), samples + kept)

    def train(self, before: list[Scores], resume: Path | None) -> None:
        model = self._source.model
        vocabulary, dtype = Vocabulary.of(model.adaptation), model.get_input_embeddings().weight.dtype
        with running_on(model, self._device):
            network = Network(model)
            training = Trainer(network, vocabulary, self.lessons(vocabulary), self._plan, dtype).run(resume)
            evaluation = side_by_side(
                [before, self._scores(network, vocabulary.tokenizer, "adapted")], self._device
            )
        model.config.new_token_ids = sorted({*model.config.new_token_ids, *vocabulary.new_ids.tolist()})
        self._source.result.adaptation = model.adaptation = TrainedAdaptation(
            **vars(model.adaptation), training=training, evaluation=evaluation, summaries=self._summaries
        )

    def _scores(self, network: Network, tokenizer: PreTrainedTokenizerFast, name: str) -> list[Scores]:
        return [
            score(network, tokenizer, texts, (corpus, name), speed=corpus in self.texts.held_out)
            for corpus, texts in self._held_out.items()
        ]


def _save(source: ModelSource, folder: Path) -> None:
    source.save(folder)
    if isinstance(done := source.model.adaptation, TrainedAdaptation):
        with staged(folder) as stage:
            (stage / FILE_NAME).write_text(done.evaluation.to_json(), encoding="utf-8")
        if (resume := resume_file(folder)).exists():
            resume.unlink()
    else:  # An earlier model's figures would go on this one's card.
        (folder / FILE_NAME).unlink(missing_ok=True)


def _refuse(options: dict[str, Any], reason: str) -> None:
    if name := next((name for name, value in options.items() if value is not None), None):
        raise ValueError(f"--{name.replace('_', '-')} ({name}=) {reason}.")
