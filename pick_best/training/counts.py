"""The unigram and bigram counts of the whole corpus."""

from itertools import chain

import numpy as np
import torch

from .vocabulary import Vocabulary, iter_ids

# With absolute discounting, each bigram that occurs gives this much of its count to those that do not.
_DISCOUNT = 0.8
# A token that a passage has used is as likely again as if it were one in this many, however rare it is elsewhere.
_CACHE_TOKENS = 500


class Counts:
    """Counting is much cheaper than training, so the counts also cover text that training never reaches."""

    def __init__(self, vocabulary: Vocabulary, texts: list[str], rows: int, device: torch.device) -> None:
        ids = np.fromiter(chain.from_iterable(iter_ids(vocabulary.tokenizer, texts)), np.int64)
        seen = np.bincount(ids, minlength=rows).astype(np.float32)
        seen += 0.05
        seen[vocabulary.new_ids] += 1
        pairs, times = np.unique(ids[:-1] * rows + ids[1:], return_counts=True)
        first = np.arange(rows)
        first[vocabulary.new_ids] = [pieces[0] if pieces else 0 for pieces in vocabulary.pieces]

        self.tokens = torch.as_tensor(seen, device=device)
        """The count of each id, smoothed so that none is zero."""
        self.first_piece = torch.as_tensor(first, device=device)
        """The first piece of each id. A piece is an old token, so an old id is its own first piece."""
        self.log_share = torch.as_tensor(
            np.log(seen / np.bincount(first, seen)[first]), dtype=torch.float32, device=device
        )
        """The log of each id's share of the count of all ids with the same first piece."""
        self._bounds = torch.as_tensor(pairs.searchsorted(np.arange(rows + 1) * rows), device=device)
        self._followers = torch.as_tensor(pairs % rows, device=device)
        self._times = torch.as_tensor(times, dtype=torch.float32, device=device)

    @property
    def first_piece_information(self) -> float:
        """The share of a token's information that its first piece gives, from 0 to 1.

        It is 0.8 for Dutch under SmolLM2, but 0.3 for Hindi, where nearly every word starts with the same piece.
        """
        shares = self.tokens / self.tokens.sum()
        return (1 - (shares @ self.log_share) / (shares @ shares.log())).item()

    def log_cache_ratio(
        self, passages: torch.Tensor, lengths: torch.Tensor, ids: torch.Tensor
    ) -> torch.Tensor:
        """Return how much likelier each of `ids` is for having occurred in the first `lengths` of `passages`."""
        is_read = torch.arange(passages.shape[1], device=ids.device) < lengths[:, None]
        # Tokens that are not among `ids` go to a spare last column.
        columns = index_map(ids, len(self.tokens))[passages] % (len(ids) + 1)
        times = self.tokens.new_zeros(len(passages), len(ids) + 1).scatter_add_(1, columns, is_read.float())
        return (times[:, :-1] * (self.tokens.sum() / self.tokens[ids] / _CACHE_TOKENS)).log1p()

    def log_bigram_ratio(
        self, previous: torch.Tensor, targets: torch.Tensor, ids: torch.Tensor
    ) -> torch.Tensor:
        """Return log(P(id | previous) / P(id)) for each of `previous` and `ids`, up to a constant in each row.

        The counts include the bigrams that are being trained on, so each of `targets` is subtracted from them.
        """
        starts = self._bounds[previous]
        distinct = self._bounds[previous + 1] - starts
        row = torch.repeat_interleave(distinct)
        pair = (starts - distinct.cumsum(0) + distinct)[row] + torch.arange(len(row), device=row.device)
        followers = self._followers[pair]
        times = (self._times[pair] - (followers == targets[row]).float() - _DISCOUNT).clamp(min=0)
        ratio = times * self.tokens.sum() / self.tokens[followers] / (_DISCOUNT * distinct[row] + 2)
        column = index_map(ids, len(self.tokens))[followers]
        # Followers that are not among `ids` go to a spare last column.
        table = ratio.new_zeros(len(previous), len(ids) + 1)
        table[row, column] = ratio.log1p()
        return table[:, :-1]


def index_map(ids: torch.Tensor, rows: int) -> torch.Tensor:
    """Return the index in `ids` of each id of the vocabulary, or -1 if it is not there."""
    result = torch.full((rows,), -1, device=ids.device)
    result[ids] = torch.arange(len(ids), device=ids.device)
    return result
