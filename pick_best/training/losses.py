"""The training losses of encoders and decoders."""

import math

import torch
from torch.nn.functional import cross_entropy, nll_loss, softplus
from torch.nn.utils.rnn import pad_sequence

from .batches import Example
from .counts import Counts, index_map
from .plan import Plan
from .student import Rows, Student

_COMMON_IDS, _SAMPLED_IDS, _KEPT_STATES_PER_STEP = 12_000, 1000, 320
_PASSAGE_WEIGHT = 10


class EncoderLoss(torch.nn.Module):
    """Matches the student's mean hidden states to the teacher's.

    The means are taken between aligned positions, which is about one word, and over each whole passage.
    """

    def forward(self, student: Student, batch: list[Example], _: torch.Generator) -> torch.Tensor:
        student_side, teacher_side = (
            student.states([example.student for example in batch], student()),
            _teacher_states(student, batch),
        )
        span_means, passage_means = [], []
        for example, *sides in zip(batch, student_side, teacher_side, strict=True):
            ends = torch.tensor(example.pairs, device=student_side.device).T
            span_means.append(
                torch.stack([_span_means(states, at) for states, at in zip(sides, ends, strict=True)])
            )
            passage_means.append(
                torch.stack([s[: at[-1] + 1].mean(dim=0) for s, at in zip(sides, ends, strict=True)])
            )
        words, passages = torch.cat(span_means, dim=1), torch.stack(passage_means, dim=1)
        return _distance(*words) + _PASSAGE_WEIGHT * _distance(passages[0], passages[1], words[1])


class DecoderLoss(torch.nn.Module):
    """The sum of four losses: next token, soft targets, hidden states and kept text.

    The text gives one target at each position, whereas the soft targets give a probability to every id. They
    are a product of four experts: the teacher's prediction of the first piece, the corpus's bigram counts, a
    cache of the passage's earlier tokens, and the student itself. The cache teaches the model to repeat a name or
    a term from its context. The experts' weights are fitted during training, so an expert that knows less than
    the student gets a weight near zero.

    The teacher predicts only a token's first piece. Where that piece says little about the token, the teacher's
    states keep the student from telling tokens apart, so the teacher is not used.

    The loss on kept text is the probability that the new tokens take there.
    """

    def __init__(self, student: Student, counts: Counts, kept: torch.Tensor, plan: Plan) -> None:
        super().__init__()
        assert student.network.head is not None
        self._head, self._counts, self._plan = student.network.head, counts, plan
        self._kept = kept
        self.uses_teacher = counts.first_piece_information >= plan.min_first_piece_information
        old_ids = (student.row_of_id < 0).nonzero()[:, 0]
        self._kept_log_totals = torch.cat([self._head.log_total(part, old_ids) for part in kept.split(1024)])
        self._common = counts.tokens.argsort(descending=True, stable=True)[:_COMMON_IDS]
        # The first row is for positions that are not aligned with the teacher, and the second for the rest.
        self.expert_weights = torch.nn.Parameter(
            torch.tensor([[0.0, 0.7, 0.8, 0.3], [0.3, 0.7, 0.8, 0.2]], device=kept.device)
        )

    def forward(self, student: Student, batch: list[Example], rng: torch.Generator) -> torch.Tensor:
        plan, rows, device = self._plan, student(), self._kept.device
        states = student.states([example.student for example in batch], rows)
        teacher_states, is_aligned, loss = (
            torch.zeros_like(states),
            torch.zeros_like(states[..., 0], dtype=torch.bool),
            0,
        )
        if self.uses_teacher and (plan.state_weight or plan.soft_target_weight):
            pairs = [(row, *pair) for row, example in enumerate(batch) for pair in example.pairs]
            row, student_side, teacher_side = torch.tensor(pairs, device=device).T
            teacher_states[row, student_side], is_aligned[row, student_side] = (
                _teacher_states(student, batch)[row, teacher_side],
                True,
            )
            loss = plan.state_weight * _distance(states[is_aligned], teacher_states[is_aligned])
        if not (plan.next_token_weight or plan.soft_target_weight or plan.keep_weight):
            return loss

        steps = [
            (row, at, example.student[at], example.student[at + 1], example.is_kept)
            for row, example in enumerate(batch)
            for at in range(len(example.student) - 1)
        ]
        row, at, previous, targets, is_kept = torch.tensor(steps, device=device).T
        ids, log_weights = self._candidates(targets, rng)
        weights, is_new = self._weights(student, rows, ids)
        predicted = (self._head.logits(states[row, at], weights) + log_weights).log_softmax(dim=1)
        columns = index_map(ids, len(self._counts.tokens))[targets]
        loss = loss + plan.next_token_weight * nll_loss(predicted, columns)

        if plan.soft_target_weight:
            log_unigram = (self._counts.tokens[ids] / self._counts.tokens.sum()).log() + log_weights
            taught = torch.zeros_like(predicted)
            if self.uses_teacher:
                taught = self._teacher_logits(teacher_states[row, at], ids) + log_weights - log_unigram
            passages = pad_sequence([torch.tensor(example.student) for example in batch], True).to(device)
            experts = (
                taught * is_aligned[row, at, None],
                self._counts.log_bigram_ratio(previous, targets, ids),
                self._counts.log_cache_ratio(passages[row], at + 1, ids),
                predicted.detach() - log_unigram,
            )
            exponents = self.expert_weights[is_aligned[row, at].long()].T[..., None]
            soft_logits = sum(
                (weight * expert for weight, expert in zip(exponents, experts, strict=True)), log_unigram
            )
            # This loss trains only the experts' weights, and the next one trains only the student.
            fit_losses = cross_entropy(soft_logits, columns, reduction="none")
            soft_losses = -(soft_logits.detach().softmax(dim=1) * predicted).sum(dim=1)
            # The corpus's counts do not describe kept text, so it gets no soft targets.
            loss = loss + ((fit_losses + plan.soft_target_weight * soft_losses) * (1 - is_kept)).mean()

        drawn = torch.randint(len(self._kept), (_KEPT_STATES_PER_STEP,), generator=rng).to(device)
        new_logits = self._head.logits(self._kept[drawn], weights[is_new]) + log_weights[is_new]
        return (
            loss
            + plan.keep_weight * softplus(new_logits.logsumexp(dim=1) - self._kept_log_totals[drawn]).mean()
        )

    def _candidates(self, targets: torch.Tensor, rng: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        """Choose the ids of a sampled softmax, and return them with the log of each one's weight.

        The common ids and the targets are always included. A random sample stands for all the other ids.
        """
        is_rare = torch.ones_like(self._counts.tokens, dtype=torch.bool)
        is_rare[self._common] = is_rare[targets] = False
        certain, rare = (~is_rare).nonzero()[:, 0], is_rare.nonzero()[:, 0]
        drawn = rare[torch.randperm(len(rare), generator=rng)[:_SAMPLED_IDS].to(rare.device)]
        log_weights = torch.zeros(len(certain) + len(drawn), device=rare.device)
        log_weights[len(certain) :] = math.log(max(len(rare) / _SAMPLED_IDS, 1))
        return torch.cat([certain, drawn]), log_weights

    def _weights(self, student: Student, rows: Rows, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the output layer's rows for `ids`, and a mask of those that are new."""
        place, weights = student.row_of_id[ids], self._head.rows(ids)
        is_new = place >= 0
        weights[is_new] = torch.nn.functional.embedding(place[is_new], rows.outputs)
        return weights, is_new

    def _teacher_logits(self, states: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        """Split the teacher's probability of each piece among the ids that begin with it, by their counts."""
        pieces, column = self._counts.first_piece[ids].unique(return_inverse=True)
        logits = self._head.logits(states, self._head.rows(pieces)).log_softmax(dim=1)
        return logits[:, column] + self._counts.log_share[ids]


@torch.no_grad()
def _teacher_states(student: Student, batch: list[Example]) -> torch.Tensor:
    return student.network.states([example.teacher for example in batch], mixed_precision=True)


def _distance(
    student_side: torch.Tensor, teacher_side: torch.Tensor, among: torch.Tensor | None = None
) -> torch.Tensor:
    """Return the mean squared error, divided by the variance of `among` or else of `teacher_side`.

    The division gives the loss the same scale in every model.
    """
    among = teacher_side if among is None else among
    variance = among.var(dim=0, correction=0).mean() + 1e-6 * among.square().mean()
    return (student_side - teacher_side).square().mean() / variance


def _span_means(states: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    sums = states.cumsum(dim=0)[ends].diff(dim=0, prepend=torch.zeros_like(states[:1]))
    return sums / ends.diff(prepend=ends.new_tensor([-1]))[:, None]
