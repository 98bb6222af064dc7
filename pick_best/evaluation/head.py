"""A decoder's output layer, applied to a part of the vocabulary at a time."""

from dataclasses import dataclass

import torch

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Head:
    """Logits are `scale * (states @ weight.T + bias)`, and some models limit them softly to `cap`."""

    layer: torch.nn.Module
    scale: float = 1.0
    cap: float | None = None

    def rows(self, ids: torch.Tensor) -> torch.Tensor:
        """Return the weights of `ids` in float32, with the bias as a last column if there is one."""
        weights = self.layer.weight[ids].float()
        return weights if self.layer.bias is None else torch.cat([weights, self.layer.bias[ids, None]], dim=1)

    def inputs(self, states: torch.Tensor) -> torch.Tensor:
        """Return `states` with a last column of ones if there is a bias, to match `rows`."""
        return states if self.layer.bias is None else torch.nn.functional.pad(states, (0, 1), value=1.0)

    def logits(self, states: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        return self._soft_cap((self.inputs(states) * self.scale) @ rows.T)

    def log_total(self, states: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        """Return the log of the softmax's denominator over `ids`, for each state."""
        parts = [self.logits(states, self.rows(part)).logsumexp(dim=1) for part in ids.split(_ROWS_AT_ONCE)]
        return torch.stack(parts).logsumexp(dim=0)

    def nats(self, states: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Return the negative log-likelihood of each target."""
        every_id = torch.arange(len(self.layer.weight), device=states.device)
        chosen = self._soft_cap((self.inputs(states) * self.rows(targets)).sum(dim=1) * self.scale)
        return self.log_total(states, every_id) - chosen

    def _soft_cap(self, logits: torch.Tensor) -> torch.Tensor:
        return logits if self.cap is None else self.cap * torch.tanh(logits / self.cap)
