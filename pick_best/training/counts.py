"""How often each token, and each pair of tokens, occurs in the whole corpus."""

from itertools import chain

import numpy as np
import torch

from .vocabulary import Vocabulary, each_ids

# Absolute discounting: each pair that was seen gives this much of its count to those that were not.
_DISCOUNT = 0.8


class Counts:
    """Counting is thousands of times cheaper than training, so it sees text that the budget never reaches."""

    def __init__(self, vocabulary: Vocabulary, texts: list[str], rows: int, device: torch.device) -> None:
        ids = np.fromiter(chain.from_iterable(each_ids(vocabulary.tokenizer, texts)), np.int64)
        seen = np.bincount(ids, minlength=rows).astype(np.float32)
        seen += 0.05
        seen[vocabulary.new_ids] += 1
        pairs, times = np.unique(ids[:-1] * rows + ids[1:], return_counts=True)
        first = np.arange(rows)
        first[vocabulary.new_ids] = [pieces[0] if pieces else 0 for pieces in vocabulary.pieces]

        self.tokens = torch.as_tensor(seen, device=device)
        """The count of each id, smoothed so that none is zero."""
        self.first_piece = torch.as_tensor(first, device=device)
        """The old id that each id begins with. That of an old id is itself."""
        self.log_share = torch.as_tensor(
            np.log(seen / np.bincount(first, seen)[first]), dtype=torch.float32, device=device
        )
        """Each id's share among those with its first piece."""
        self._bounds = torch.as_tensor(pairs.searchsorted(np.arange(rows + 1) * rows), device=device)
        self._followers = torch.as_tensor(pairs % rows, device=device)
        self._times = torch.as_tensor(times, dtype=torch.float32, device=device)

    def log_lift(self, previous: torch.Tensor, targets: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        """How much likelier than usual each of `ids` is after each of `previous`, up to a constant for each row.

        The corpus holds the very pairs that are being trained on, so `targets` are taken out of the counts.
        """
        starts = self._bounds[previous]
        kinds = self._bounds[previous + 1] - starts
        row = torch.repeat_interleave(kinds)
        pair = (starts - kinds.cumsum(0) + kinds)[row] + torch.arange(len(row), device=row.device)
        followers = self._followers[pair]
        times = (self._times[pair] - (followers == targets[row]).float() - _DISCOUNT).clamp(min=0)
        lift = times * self.tokens.sum() / self.tokens[followers] / (_DISCOUNT * kinds[row] + 2)
        column = places(ids, len(self.tokens))[followers]
        # Followers that are not among `ids` go to a spare last column.
        table = lift.new_zeros(len(previous), len(ids) + 1)
        table[row, column] = lift.log1p()
        return table[:, :-1]


def places(ids: torch.Tensor, rows: int) -> torch.Tensor:
    """For each id of the vocabulary, its index in `ids`, or -1."""
    result = torch.full((rows,), -1, device=ids.device)
    result[ids] = torch.arange(len(ids), device=ids.device)
    return result
