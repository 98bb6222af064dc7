"""The trainable parameters from which the new rows of one weight matrix are computed."""

import torch
from torch.nn import Parameter
from torch.nn.functional import embedding_bag

from ..evaluation.hardware import autocast
from .counts import Counts
from .vocabulary import Vocabulary

_COMPONENTS = 512
_ROLES = 4  # A token is described by its first, second and last piece, and by the mean of its pieces.
_COVARIANCE_DECAY = 0.97
_SPREAD, _MAX_SPREAD_FACTOR = 0.65, 2.0  # The spread is a share of that of the old rows.


class RowParameters(torch.nn.Module):
    """A row is the sum of its initial value, a function that all rows share, and a vector of its own.

    Most new tokens occur only a few times in a short run, so they learn mainly through the shared function.
    That is a weighted sum of the token's pieces, plus a linear map of `features`, which describe the token's
    pieces and its frequency.
    """

    def __init__(self, weight: torch.Tensor, vocabulary: Vocabulary, counts: Counts) -> None:
        super().__init__()
        device, width = weight.device, weight.shape[1]
        ids = torch.as_tensor(vocabulary.new_ids, device=device)
        lengths = torch.tensor(list(map(len, vocabulary.pieces)), device=device)
        flat = [piece for pieces in vocabulary.pieces for piece in pieces]
        used, self._pieces = torch.tensor(flat, dtype=torch.long, device=device).unique(return_inverse=True)
        self._offsets = lengths.cumsum(0) - lengths
        count = lengths.repeat_interleave(lengths)
        place = torch.arange(len(flat), device=device) - self._offsets.repeat_interleave(lengths)
        self._roles = torch.stack([place == 0, place == (count > 1), place == count - 1, 1 / count], dim=1)

        typical = weight[torch.as_tensor(vocabulary.moved[:: len(vocabulary.moved) // 4096 + 1])].float()
        self.unit = (typical - typical.mean(dim=0)).square().mean().sqrt().item()
        """The size of a typical old weight. The learning rates are multiples of it."""
        self._piece_rows = weight[used].float() - typical.mean(dim=0)
        self._start = weight[ids].float()

        self.register_buffer("features", self._make_features(ids, lengths, counts))
        self.register_buffer("axes", torch.eye(width, device=device))
        self.register_buffer("covariance", torch.zeros(width, width, device=device))
        self.blend = Parameter(torch.zeros(_ROLES, device=device))
        self.shared = Parameter(torch.zeros(self.features.shape[1], width, device=device))
        self.own = Parameter(torch.zeros_like(self._start))

    def forward(self) -> torch.Tensor:
        with autocast(self.own.device):
            change = torch.addmm(self.own, self.features, self.shared) @ self.axes.T
        return self._start + self._blended(self.blend) + change

    def restart(self, rows: torch.Tensor) -> None:
        """Use `rows` as the initial values."""
        self._start = rows

    def spread_rows(self) -> None:
        """Move the rows away from their mean, before the first step.

        Means of the same few pieces are so alike that the model cannot tell which token it has read.
        """
        centred = self._start - self._start.mean(dim=0)
        factor = _SPREAD * self.unit / centred.square().mean().sqrt()
        self._start = self._start + centred * (factor.nan_to_num(1.0).clamp(1, _MAX_SPREAD_FACTOR) - 1)

    @torch.no_grad()
    def update_covariance(self) -> None:
        gradient = self.shared.grad / self.shared.grad.norm().clamp(min=1e-20)
        self.covariance.addmm_(gradient.T, gradient, beta=_COVARIANCE_DECAY)

    @torch.no_grad()
    def rotate_axes(self, adam: torch.optim.Adam) -> None:
        """Rotate the parameters to the principal axes of their gradients. The rows do not change.

        A few directions hold most of the gradient. Adam scales its step for each axis separately, so on these
        axes the other directions learn too. This is the one-sided form of SOAP (arXiv 2409.11321).
        """
        variances, rotation = (
            part.to(self.axes) for part in torch.linalg.eigh(self.covariance.cpu().double())
        )
        self.covariance.copy_(variances.diag())
        self.axes.copy_(self.axes @ rotation)
        for parameter in (self.shared, self.own):
            parameter.copy_(parameter @ rotation)
            parameter.grad = parameter.grad @ rotation
            if moments := adam.state.get(parameter):
                moments["exp_avg"] = moments["exp_avg"] @ rotation
                moments["exp_avg_sq"] = moments["exp_avg_sq"] @ rotation.square()

    def _blended(self, roles: torch.Tensor) -> torch.Tensor:
        weights = self._roles @ roles
        return embedding_bag(
            self._pieces, self._piece_rows, self._offsets, mode="sum", per_sample_weights=weights
        )

    def _make_features(self, ids: torch.Tensor, lengths: torch.Tensor, counts: Counts) -> torch.Tensor:
        seen = counts.tokens[ids]
        importance = seen.sqrt() / seen.sqrt().sum()

        def standardize(columns: torch.Tensor) -> torch.Tensor:
            centred = columns - importance @ columns
            return centred / (importance @ centred.square().sum(dim=1)).sqrt().clamp(min=1e-4)

        pieces = torch.cat(
            [standardize(self._blended(role)) for role in torch.eye(_ROLES, device=ids.device)], dim=1
        )
        weighted = (pieces * importance.sqrt()[:, None]).cpu()
        _, sizes, components = torch.svd_lowrank(weighted, q=min(_COMPONENTS, *pieces.shape), niter=1)
        # The components are partly whitened, so that the weak ones learn too.
        components /= sizes.clamp(min=0.02 * sizes[0].item() + 1e-6).sqrt()
        statistics = (
            seen.log(),
            counts.log_share[ids],
            (seen / counts.tokens[counts.first_piece[ids]]).log(),
            lengths.log1p(),
            1 / (1 + lengths),
            (torch.arange(len(ids), device=ids.device) / 200).log1p(),
        )
        columns = (0.15 * standardize(statistic[:, None]) for statistic in statistics)
        return torch.cat(
            [standardize(pieces @ components.to(pieces)), *columns, torch.full_like(seen[:, None], 0.3)],
            dim=1,
        )
