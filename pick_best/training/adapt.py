"""`adapt_model`, which gives a model new tokens and trains their embedding rows."""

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
from .plan import DEFAULT_TOKENS, Plan
from .resume import resume_file
from .samples import generate_samples, in_other_languages
from .texts import Texts, all_texts
from .tokenizer import make_composite, make_extension
from .trainer import Trainer, Training, TrainingData
from .vocabulary import Vocabulary, check_trainable

OWN_SAMPLES = "the model's own samples"
_HELD_OUT_SAMPLES = 16


@dataclass(frozen=True)
class TrainedAdaptation(Adaptation):
    training: Training = field(repr=False)
    evaluation: Evaluation = field(repr=False)
    """The scores of the original and of the adapted model on held-out text."""
    summaries: list[Summary] = field(repr=False)
    """The summary of the extension, or of each new member. It is empty if a tokenizer was given."""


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
    """Return a copy of `model` that works with a new tokenizer, and train its new embeddings on a corpus.

    A token that the model knows keeps its embedding row. A new token starts from the rows of the old tokens that
    make up its text. Training changes only the new rows. It needs the `torch` extra.

    >>> model = adapt_model("HuggingFaceTB/SmolLM2-135M", corpus="hindi.jsonl", train_tokens=1000)
    >>> tokenizer = model.adaptation.tokenizer

    Args:
        model: A Hub id, a folder, a loaded model or a `SentenceTransformer`. It is never changed, so a loaded
            model is copied. Pass a name to hold only one model in memory.
        tokenizer: The new tokenizer. If it is left out, one is made from `corpus`.
        corpus: Text in the new language, in any form that `read_texts` takes. Without it, the new rows are
            initialized but not trained.
        keep: Text on which the model must not change, besides text that the model generates itself. It must
            not contain the new language.
        column: The column that holds the text, in `corpus` and in `keep`. The default is `text`.
        composite: Make a composite with a new member for each corpus, instead of extending the model's
            tokenizer.
        new_tokens: How many tokens to add to the tokenizer. By default the number is chosen from the corpus.
        vocab_size: The size of each new member of a composite. By default it is chosen from the corpus.
        llama_cpp: Make an extended tokenizer that llama.cpp can run.
        train_tokens: How many tokens to train on, counted with the new tokenizer. The default is 50,000.
        seed: The random seed. The same seed gives the same model on the same machine.
        device: The device to train on, such as `"cpu"` or `"cuda:1"`. The default is a GPU if there is one.
        base: The tokenizer that the model was trained with, if it is not the one saved with the model.
        pad_to_multiple_of: Round the number of embedding rows up to a multiple of this.
        unrelated: Accept a tokenizer that was not made from the model's, and replace the whole vocabulary.
        output: A folder in which to save the model and its tokenizer. With it, an interrupted run can be resumed.

    Returns:
        The adapted model. Its `adaptation.tokenizer` is the new tokenizer. After training,
        `adaptation.training` has the held-out losses, and `adaptation.evaluation` compares it with the original.
    """
    tokenizer_options = {
        "composite": composite or None,
        "new_tokens": new_tokens,
        "vocab_size": vocab_size,
        "llama_cpp": llama_cpp or None,
    }
    if corpus is None:
        training = {"keep": keep, "column": column, "train_tokens": train_tokens, "device": device}
        _refuse_options(
            {**tokenizer_options, **training, "seed": seed or None},
            "is for training, so it needs --corpus (corpus=...)",
        )
        if tokenizer is None:
            raise ValueError("Name a tokenizer, or pass --corpus (corpus=...) to have one made.")
    if tokenizer is not None:
        _refuse_options(
            tokenizer_options,
            "is for making a tokenizer, but one is named already; leave out either the option or the tokenizer",
        )
    if new_tokens is not None and new_tokens < 1:
        raise ValueError(f"Cannot train {new_tokens} new tokens; pass 1 or more, or leave the size out.")
    if composite:
        _refuse_options(
            {"llama_cpp": llama_cpp or None},
            "is for an extended tokenizer, because llama.cpp cannot run a composite",
        )
        _refuse_options(
            {"new_tokens": new_tokens},
            "is for an extended tokenizer; set the size of a composite's members with --vocab-size",
        )
    else:
        _refuse_options(
            {"vocab_size": vocab_size}, "is for --composite; set the size of an extension with --new-tokens"
        )
    plan = Plan(DEFAULT_TOKENS if train_tokens is None else train_tokens, seed)
    source = ModelSource(model, base)
    if output is not None:
        source.check_output(output)
        protect_inputs(Path(output), MODEL, inputs=[model, tokenizer, base], corpora=[corpus, keep])
    fitting: dict[str, Any] = {"pad_to_multiple_of": pad_to_multiple_of, "unrelated": unrelated}
    if corpus is None:
        source.fit(tokenizer, **fitting)
    else:
        torch_device = find_device(device)
        new, old = source.check(source.base if tokenizer is None else tokenizer, **fitting)
        run = Run(source, corpus, keep, column, plan, torch_device)
        if tokenizer is not None:
            check_trainable(new, old, all_texts(run.texts.training))
        before = run.measure_original()
        if tokenizer is None:
            tokenizer = run.make_tokenizer(composite, vocab_size if composite else new_tokens, llama_cpp)
        source.fit(tokenizer, **fitting)
        run.train(before, None if output is None else resume_file(Path(output)))
    if output is not None:
        _save(source, Path(output))
    return source.result


class Run:
    """The steps of training, in order. There is only one model: it starts as the original and is changed in place."""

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
        self._keep = [] if keep is None else all_texts(read_corpora(keep, column, plan.corpus_characters))
        self._kept = Texts.split({"kept text": self._keep}, plan.seed)
        self._samples: list[str] = []
        self._summaries: list[Summary] = []
        self._held_out = {**self.texts.held_out, **self._kept.held_out}

    def measure_original(self) -> list[Scores]:
        """Generate samples with the original model and score it, before it is changed."""
        with running_on(self._source.model, self._device):
            network, base = Network(self._source.model), self._source.base
            earlier = set(getattr(network.model.config, "new_token_ids", ()))
            if not all(map(earlier.isdisjoint, encode(base, all_texts(self.texts.held_out)))):
                warnings.warn(
                    "The corpus has tokens that an earlier `adapt` added, and their rows will not be trained. To "
                    "train them, stop and name the original model, with this model's folder as the tokenizer.",
                    stacklevel=3,
                )
            samples = generate_samples(network, base, self._plan.samples + _HELD_OUT_SAMPLES, self._plan.seed)
            if samples:
                self._held_out[OWN_SAMPLES], self._samples = (
                    samples[:_HELD_OUT_SAMPLES],
                    samples[_HELD_OUT_SAMPLES:],
                )
            return self._scores(network, base, "original")

    def make_tokenizer(self, composite: bool, size: int | None, llama_cpp: bool) -> PreTrainedTokenizerFast:
        base, corpora = self._source.base, self.texts.training
        if composite:
            tokenizer, self._summaries = make_composite(base, corpora, size)
        else:
            tokenizer, self._summaries = make_extension(
                base, all_texts(corpora), self._samples, self._keep, new_tokens=size, llama_cpp=llama_cpp
            )
        return tokenizer

    def training_data(self, vocabulary: Vocabulary) -> TrainingData:
        samples = in_other_languages(self._samples, vocabulary.base, vocabulary.tokenizer)
        kept = all_texts(self._kept.training)
        random.Random(self._plan.seed).shuffle(kept)
        return TrainingData(all_texts(self.texts.training), all_texts(self.texts.held_out), samples + kept)

    def train(self, before: list[Scores], resume: Path | None) -> None:
        model = self._source.model
        vocabulary, dtype = (
            Vocabulary.from_adaptation(model.adaptation),
            model.get_input_embeddings().weight.dtype,
        )
        with running_on(model, self._device):
            network = Network(model)
            training = Trainer(network, vocabulary, self.training_data(vocabulary), self._plan, dtype).run(
                resume
            )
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
    else:  # Otherwise an earlier model's results would appear on this model's card.
        (folder / FILE_NAME).unlink(missing_ok=True)


def _refuse_options(options: dict[str, Any], reason: str) -> None:
    if name := next((name for name, value in options.items() if value is not None), None):
        raise ValueError(f"--{name.replace('_', '-')} ({name}=) {reason}.")
