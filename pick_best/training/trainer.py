"""The training loop."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ..evaluation.network import Network, document_start, not_finite
from ..evaluation.scores import bits_per_byte, embeddings, encode, iter_states
from .batches import Batches, Example, count_tokens
from .counts import Counts
from .losses import DecoderLoss, EncoderLoss
from .plan import Plan
from .resume import Checkpoint
from .student import Rows, Student
from .vocabulary import Vocabulary

_WARM_UP_STEPS, _STEPS_BETWEEN_ROTATIONS = 3, 10
_EXPERT_RATE = 0.02
_KEPT_TOKENS_PER_SAMPLE = 160


@dataclass
class Training:
    """The record of a training run.

    The held-out loss is bits per byte for a decoder. For an encoder, it is 1 minus the cosine similarity to the
    original model's embeddings.
    """

    tokens: int = 0
    steps: int = 0
    seconds: float = 0.0
    """The time spent in training steps, without the held-out checks."""
    held_out: list[tuple[int, float]] = field(default_factory=list)
    """Pairs of the tokens trained on and the held-out loss. The model keeps the rows with the lowest loss."""
    resumed_at: int = 0
    """How many tokens had been trained on when the run was resumed from a checkpoint."""

    @property
    def best(self) -> tuple[int, float]:
        return min(self.held_out, key=lambda check: check[1])


@dataclass(frozen=True)
class TrainingData:
    training: list[str]
    held_out: list[str]
    kept: list[str]
    """Text on which the model must not change: its own samples, and the user's `keep` corpus."""


class Trainer:
    """Trains the new rows of a model. Use it inside `running_on`.

    `dtype` is the precision in which the model will be saved.
    """

    def __init__(
        self, network: Network, vocabulary: Vocabulary, data: TrainingData, plan: Plan, dtype: torch.dtype
    ) -> None:
        self._network, self._vocabulary, self._data = network, vocabulary, data
        self._plan, self._dtype = plan, dtype
        rows = len(network.model.get_input_embeddings().weight)
        counts = Counts(vocabulary, data.training, rows, network.device)
        self._held_out_loss = self._make_held_out_loss()
        self._training = Training(held_out=[(0, self._held_out_loss())])
        kept = self._kept_states()
        self.student = Student(network, vocabulary, counts, kept)
        self._loss = EncoderLoss() if network.head is None else DecoderLoss(self.student, counts, kept, plan)
        self.batches = Batches(network, vocabulary, data.training, data.kept, plan)
        groups = self.student.parameter_groups(plan)
        groups += [{"params": [weights], "lr": _EXPERT_RATE} for weights in self._loss.parameters()]
        self._rates = [group["lr"] for group in groups]
        self._adam = torch.optim.Adam(groups, betas=(0.8, 0.97), fused=network.device.type in ("cpu", "cuda"))
        self._best = self._rows()
        if isinstance(self._loss, DecoderLoss):
            self.student.start_head_from_first_pieces(counts)
            if not self._loss.uses_teacher:
                self.student.tables[0].spread_rows()

    def run(self, resume: Path | None = None) -> Training:
        """Train, and leave the best rows in the model. `resume` is the path of the checkpoint."""
        checkpoint = Checkpoint(resume, self._fingerprint())
        if state := checkpoint.load():
            self._restore(state)
        try:
            self._loop(checkpoint)
        except ValueError:  # Resuming from the checkpoint would only repeat the error.
            checkpoint.discard()
            raise
        self.student.install(self._best, self._dtype)
        return self._training

    def _loop(self, checkpoint: Checkpoint) -> None:
        training, budget, console = self._training, self._plan.tokens, Console(stderr=True)
        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), "tokens", TimeRemainingColumn())
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("", total=budget, completed=training.tokens)
            for batch in islice(self.batches, training.steps, None):
                loss = training.held_out[-1][1]
                bar.update(task, completed=training.tokens, description=f"Training, held-out loss {loss:.4g}")
                if training.steps and training.tokens + count_tokens(batch) > budget:
                    break
                if not self.step(batch):
                    raise not_finite(f"The loss after {training.tokens:,} tokens")
                if training.tokens >= len(training.held_out) * budget / self._plan.checks:
                    self._check()
                checkpoint.save_if_due(self._state)
        if training.held_out[-1][0] < training.tokens:
            self._check()

    def step(self, batch: list[Example]) -> bool:
        """Take one optimizer step. Return False, and take none, if the loss or a gradient is not finite."""
        training, began = self._training, time.perf_counter()
        rng = torch.Generator().manual_seed(hash((self._plan.seed, training.steps)))
        self._adam.zero_grad()
        with torch.enable_grad():
            # The loss is a sum, because the gradients of a mean would underflow in float16. Adam ignores the scale.
            loss = self._loss(self.student, batch, rng) * count_tokens(batch)
        loss.backward()
        if not sum((table.shared.grad.sum() for table in self.student.tables), loss).isfinite():
            return False
        for table in self.student.tables:
            table.update_covariance()
            if training.steps <= _WARM_UP_STEPS or training.steps % _STEPS_BETWEEN_ROTATIONS == 0:
                table.rotate_axes(self._adam)
        left = 1 - training.tokens / self._plan.tokens
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(1, (training.steps + 1) / _WARM_UP_STEPS, 1.5 * left)
        self._adam.step()
        training.steps += 1
        training.tokens += count_tokens(batch)
        training.seconds += time.perf_counter() - began
        return True

    def _check(self) -> None:
        rows = self._rows()
        self.student.install(rows, self._dtype)
        if (loss := self._held_out_loss()) < self._training.best[1]:
            self._best = rows
        self._training.held_out.append((self._training.tokens, loss))

    @torch.no_grad()
    def _rows(self) -> Rows:
        return self.student()

    def _make_held_out_loss(self) -> Callable[[], float]:
        network, texts, vocabulary = self._network, self._data.held_out, self._vocabulary
        if network.head is not None:
            return lambda: bits_per_byte(network, vocabulary.tokenizer, texts)
        original = embeddings(network, vocabulary.base, texts, vocabulary.moved)
        return lambda: (
            1
            - torch.cosine_similarity(embeddings(network, vocabulary.tokenizer, texts), original)
            .mean()
            .item()
        )

    def _kept_states(self) -> torch.Tensor:
        """Return the last hidden states of the kept text. They use no new row, so they are computed once."""
        network, vocabulary = self._network, self._vocabulary
        if network.head is None:
            return torch.empty(0)
        start, capacity = document_start(vocabulary.tokenizer), self._plan.samples * _KEPT_TOKENS_PER_SAMPLE
        longest, rows = min(network.context, 2 * _KEPT_TOKENS_PER_SAMPLE), []
        # A model that generates only the new language has no kept text, so an empty document is used.
        for text in self._data.kept or [""]:
            rows.append((start + vocabulary.moved[encode(vocabulary.base, [text])[0]].tolist())[:longest])
            if (capacity := capacity - len(rows[-1])) <= 0:
                break
        return torch.cat([states for _, states in iter_states(network, rows)])

    def _fingerprint(self) -> str:
        digest = hashlib.sha256(
            repr((self._plan, self._vocabulary.pieces, self._network.model.config.model_type)).encode()
        )
        for text in (*self._data.training, *self._data.kept):
            digest.update(text.encode(errors="surrogatepass") + b"\0")
        for parameter in self._network.model.parameters():
            digest.update(parameter.flatten()[:256].float().cpu().numpy().tobytes())
        return digest.hexdigest()

    def _state(self) -> dict[str, Any]:
        parts = {"student": self.student, "loss": self._loss, "adam": self._adam}
        states = {name: part.state_dict() for name, part in parts.items()}
        return {**states, "best": tuple(self._best), "training": asdict(self._training)}

    def _restore(self, state: dict[str, Any]) -> None:
        self.student.load_state_dict(state["student"])
        self._loss.load_state_dict(state["loss"])
        self._adam.load_state_dict(state["adam"])
        self._best = Rows(*state["best"])
        self._training = Training(**{**state["training"], "resumed_at": state["training"]["tokens"]})
