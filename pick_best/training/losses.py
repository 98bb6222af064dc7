"""What the student is asked to do on one batch."""

import math

import torch
from torch.nn.functional import cross_entropy, nll_loss, softplus

from .batches import Example
from .counts import Counts, places
from .plan import Plan
from .student import Rows, Student

_COMMON_IDS, _SAMPLED_IDS, _HOME_STATES = 12_000, 1000, 320
_PASSAGE_WEIGHT = 10


class EncoderLoss(torch.nn.Module):
    """The student's states must average as the teacher's do, between shared boundaries and over a passage."""

    def forward(self, student: Student, batch: list[Example], _: torch.Generator) -> torch.Tensor:
        ours, theirs = (
            student.states([example.student for example in batch], student()),
            _teach(student, batch),
        )
        spans, wholes = [], []
        for example, *sides in zip(batch, ours, theirs, strict=True):
            ends = torch.tensor(example.pairs, device=ours.device).T
            spans.append(
                torch.stack([_span_means(states, at) for states, at in zip(sides, ends, strict=True)])
            )
            wholes.append(
                torch.stack([s[: at[-1] + 1].mean(dim=0) for s, at in zip(sides, ends, strict=True)])
            )
        words, passages = torch.cat(spans, dim=1), torch.stack(wholes, dim=1)
        return _distance(*words) + _PASSAGE_WEIGHT * _distance(passages[0], passages[1], words[1])


class DecoderLoss(torch.nn.Module):
    """Four losses: the next token, the guide's distribution, the teacher's states, and home text.

    The guide is a product of three experts: the teacher's choice of a first piece, the corpus's pairs of tokens,
    and the student itself. It gives every id a target at every position, where the text gives only one. The
    experts' weights are fitted to the text as it goes by, so one that knows less than the student falls silent.
    """

    def __init__(self, student: Student, counts: Counts, home: torch.Tensor, plan: Plan) -> None:
        super().__init__()
        assert student.network.head is not None
        self._head, self._counts, self._plan = student.network.head, counts, plan
        self._home = home
        old_ids = (student.places < 0).nonzero()[:, 0]
        self._home_totals = torch.cat([self._head.log_total(part, old_ids) for part in home.split(1024)])
        self._common = counts.tokens.argsort(descending=True, stable=True)[:_COMMON_IDS]
        # A row for the positions that the teacher does not share, and one for those that it does.
        self.trust = torch.nn.Parameter(torch.tensor([[0.0, 0.7, 0.3], [0.3, 0.7, 0.2]], device=home.device))

    def forward(self, student: Student, batch: list[Example], chance: torch.Generator) -> torch.Tensor:
        plan, rows, device = self._plan, student(), self._home.device
        states = student.states([example.student for example in batch], rows)
        taught, is_shared, loss = (
            torch.zeros_like(states),
            torch.zeros_like(states[..., 0], dtype=torch.bool),
            0,
        )
        if plan.state_weight or plan.guide_weight:
            pairs = [(row, *pair) for row, example in enumerate(batch) for pair in example.pairs]
            row, ours, theirs = torch.tensor(pairs, device=device).T
            taught[row, ours], is_shared[row, ours] = _teach(student, batch)[row, theirs], True
            loss = plan.state_weight * _distance(states[is_shared], taught[is_shared])
        if not (plan.next_token_weight or plan.guide_weight or plan.home_weight):
            return loss

        steps = [
            (row, at, example.student[at], example.student[at + 1], example.is_home)
            for row, example in enumerate(batch)
            for at in range(len(example.student) - 1)
        ]
        row, at, previous, targets, is_home = torch.tensor(steps, device=device).T
        ids, log_weights = self._candidates(targets, chance)
        weights, is_new = self._weights(student, rows, ids)
        predicted = (self._head.logits(states[row, at], weights) + log_weights).log_softmax(dim=1)
        columns = places(ids, len(self._counts.tokens))[targets]
        loss = loss + plan.next_token_weight * nll_loss(predicted, columns)

        if plan.guide_weight:
            usual = (self._counts.tokens[ids] / self._counts.tokens.sum()).log() + log_weights
            experts = (
                (self._teacher_logits(taught[row, at], ids) + log_weights - usual) * is_shared[row, at, None],
                self._counts.log_lift(previous, targets, ids),
                predicted.detach() - usual,
            )
            trust = self.trust[is_shared[row, at].long()].T[..., None]
            guide = sum((weight * expert for weight, expert in zip(trust, experts, strict=True)), usual)
            misses = cross_entropy(guide, columns, reduction="none")  # This trains only `trust`.
            gaps = -(guide.detach().softmax(dim=1) * predicted).sum(dim=1)
            # The corpus's counts say nothing of home text.
            loss = loss + ((misses + plan.guide_weight * gaps) * (1 - is_home)).mean()

        drawn = torch.randint(len(self._home), (_HOME_STATES,), generator=chance).to(device)
        intruders = self._head.logits(self._home[drawn], weights[is_new]) + log_weights[is_new]
        return (
            loss + plan.home_weight * softplus(intruders.logsumexp(dim=1) - self._home_totals[drawn]).mean()
        )

    def _candidates(
        self, targets: torch.Tensor, chance: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """A sampled softmax: the common ids, the targets, and a few others that are weighted to stand for all."""
        is_rare = torch.ones_like(self._counts.tokens, dtype=torch.bool)
        is_rare[self._common] = is_rare[targets] = False
        certain, rare = (~is_rare).nonzero()[:, 0], is_rare.nonzero()[:, 0]
        drawn = rare[torch.randperm(len(rare), generator=chance)[:_SAMPLED_IDS].to(rare.device)]
        log_weights = torch.zeros(len(certain) + len(drawn), device=rare.device)
        log_weights[len(certain) :] = math.log(max(len(rare) / _SAMPLED_IDS, 1))
        return torch.cat([certain, drawn]), log_weights

    def _weights(self, student: Student, rows: Rows, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The head's rows for `ids`, and which of them are new."""
        place, weights = student.places[ids], self._head.rows(ids)
        is_new = place >= 0
        weights[is_new] = torch.nn.functional.embedding(place[is_new], rows.outputs)
        return weights, is_new

    def _teacher_logits(self, states: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        """The teacher predicts a first piece, and the corpus shares that out among the ids that begin with it."""
        pieces, column = self._counts.first_piece[ids].unique(return_inverse=True)
        logits = self._head.logits(states, self._head.rows(pieces)).log_softmax(dim=1)
        return logits[:, column] + self._counts.log_share[ids]


@torch.no_grad()
def _teach(student: Student, batch: list[Example]) -> torch.Tensor:
    return student.network.states([example.teacher for example in batch])


def _distance(ours: torch.Tensor, theirs: torch.Tensor, among: torch.Tensor | None = None) -> torch.Tensor:
    """The squared error over the variance of `among`, or else of `theirs`. So it means the same in any model."""
    among = theirs if among is None else among
    variance = among.var(dim=0, correction=0).mean() + 1e-6 * among.square().mean()
    return (ours - theirs).square().mean() / variance


def _span_means(states: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    sums = states.cumsum(dim=0)[ends].diff(dim=0, prepend=torch.zeros_like(states[:1]))
    return sums / ends.diff(prepend=ends.new_tensor([-1]))[:, None]
