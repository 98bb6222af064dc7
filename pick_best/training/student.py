"""The student is the model with trainable new rows. The teacher is the same model, reading only old ids."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch.nn import Parameter
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..evaluation.hardware import seeded
from ..evaluation.network import Ids, Network
from .counts import Counts, index_map
from .parameters import RowParameters
from .plan import Plan
from .vocabulary import Vocabulary

_RIDGE = 1e-3


class Rows(NamedTuple):
    inputs: torch.Tensor
    outputs: torch.Tensor | None
    """The rows of the output layer, in the form of `Head.rows`. An encoder has none."""


class Student(torch.nn.Module):
    """The student's only parameters are those of the new rows. The model's own weights get no gradient."""

    def __init__(self, network: Network, vocabulary: Vocabulary, counts: Counts, kept: torch.Tensor) -> None:
        """`kept` holds the last hidden states of some ordinary text."""
        super().__init__()
        self.network, head = network, network.head
        self.new_ids = torch.as_tensor(vocabulary.new_ids, device=network.device)
        self.row_of_id = index_map(self.new_ids, len(counts.tokens))
        weights = [self._embedding.weight]
        if head is not None and head.layer.weight is not weights[0]:
            weights.append(head.layer.weight)
        with seeded(0, network.device):
            self.tables = torch.nn.ModuleList(RowParameters(weight, vocabulary, counts) for weight in weights)
        # Some embeddings, such as Gemma's, multiply their rows by a constant.
        plain = weights[0][self.new_ids[:64]].float()
        self._scale = (
            (self._embedding(self.new_ids[None, :64]) * plain).sum() / plain.square().sum()
        ).nan_to_num(1.0)
        if head is not None:
            self._start_bias = head.rows(self.new_ids)[:, weights[-1].shape[1] :]
            self._bias_direction = _bias_direction(kept, self._start_bias.shape[1]) / head.scale
            self.shared_prior = Parameter(torch.zeros_like(self.tables[-1].features[0]))
            self.own_prior = Parameter(torch.zeros(len(self.new_ids), device=network.device))

    @property
    def _embedding(self) -> torch.nn.Module:
        return self.network.model.get_input_embeddings()

    def forward(self) -> Rows:
        inputs = self.tables[0]()
        if self.network.head is None:
            return Rows(inputs, None)
        is_tied = len(self.tables) == 1
        outputs = torch.cat([inputs if is_tied else self.tables[1](), self._start_bias], dim=1)
        outputs.addr_(self.own_prior + self.tables[-1].features @ self.shared_prior, self._bias_direction)
        return Rows(outputs[:, : inputs.shape[1]] if is_tied else inputs, outputs)

    def start_head_from_first_pieces(self, counts: Counts) -> None:
        """In a head that is not tied, make each new token as likely as its first piece.

        A mean of all pieces can be far too unlikely, since the later ones cannot start a word.
        """
        if len(self.tables) == 1 or (head := self.network.head) is None:
            return
        rows, width = head.rows(counts.first_piece[self.new_ids]), head.layer.in_features
        self.tables[1].restart(rows[:, :width])
        self._start_bias = rows[:, width:]

    def parameter_groups(self, plan: Plan) -> list[dict[str, Any]]:
        """The learning rates of weights are in units of a typical weight, and those of the priors in nats."""
        rates = []
        for table in self.tables:
            rates += [
                (table.shared, plan.shared_rate * table.unit),
                (table.blend, plan.shared_rate / 4),
                (table.own, plan.own_rate * table.unit),
            ]
        if self.network.head is not None:
            rates += [(self.shared_prior, plan.shared_rate), (self.own_prior, plan.own_rate)]
        return [{"params": [parameter], "lr": rate} for parameter, rate in rates]

    def states(self, ids: Ids, rows: Rows) -> torch.Tensor:
        def with_new_rows(
            _: torch.nn.Module, given: tuple[torch.Tensor], output: torch.Tensor
        ) -> torch.Tensor:
            place = self.row_of_id[given[0]]
            fresh = torch.nn.functional.embedding(place.clamp(min=0), rows.inputs) * self._scale
            return torch.where(place[..., None] >= 0, fresh.to(output.dtype), output)

        # On a CPU, the backward pass of fused attention is slow for short passages.
        attention = sdpa_kernel(SDPBackend.MATH) if self.network.device.type == "cpu" else nullcontext()
        with self._embedding.register_forward_hook(with_new_rows), attention:
            return self.network.states(ids, mixed_precision=True)

    @torch.no_grad()
    def install(self, rows: Rows, dtype: torch.dtype) -> None:
        """Write `rows` into the model, rounded to the `dtype` in which it will be saved."""
        targets = [(self._embedding.weight, rows.inputs)]
        if (head := self.network.head) is not None and rows.outputs is not None:
            targets.append((head.layer.weight, rows.outputs[:, : head.layer.in_features]))
            if head.layer.bias is not None:
                targets.append((head.layer.bias, rows.outputs[:, -1]))
        for tensor, values in targets:
            tensor[self.new_ids] = values.to(dtype).to(tensor)


def _bias_direction(states: torch.Tensor, has_bias: int) -> torch.Tensor:
    """Return the vector that raises a logit by about 1 in any context when it is added to an output row.

    Without a bias, this is the direction in which the hidden states vary least relative to their mean.
    """
    if has_bias:
        return torch.nn.functional.pad(torch.zeros_like(states[0]), (0, 1), value=1.0)
    seen = states.cpu().double()
    moment = seen.T @ seen / len(seen)
    ridge = _RIDGE * moment.diagonal().mean() * torch.eye(len(moment))
    return torch.linalg.solve(moment + ridge, seen.mean(dim=0)).to(states)
