"""The size of a run, and the weights of its losses."""

import math
from dataclasses import dataclass

DEFAULT_TOKENS = 50_000


@dataclass(frozen=True)
class Plan:
    """The settings of a training run. docs/training.md explains the losses."""

    tokens: int = DEFAULT_TOKENS
    seed: int = 0
    next_token_weight: float = 1.0
    soft_target_weight: float = 3.0
    state_weight: float = 1.0
    keep_weight: float = 6.0
    min_first_piece_information: float = 0.5
    """Below this `Counts.first_piece_information`, a decoder learns the new language without the teacher."""
    shared_rate: float = 0.03
    """The learning rate of the parameters that all rows share, relative to a typical old weight."""
    own_rate: float = 0.015
    """The learning rate of each row's own vector, in the same unit."""

    def __post_init__(self) -> None:
        if not isinstance(self.tokens, int) or self.tokens < 1:
            raise ValueError(
                f"Cannot train on {self.tokens!r} tokens; pass a whole number of 1 or more as --train-tokens."
            )
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**32:
            raise ValueError(f"The seed cannot be {self.seed!r}; pass a whole number from 0 to {2**32 - 1}.")

    @property
    def step_tokens(self) -> int:
        """The batch size in tokens. A longer run takes both more steps and larger ones."""
        return _clamp(96, math.isqrt(self.tokens // 2), 1024)

    @property
    def passage_tokens(self) -> int:
        return _clamp(48, self.step_tokens // 3, 256)

    @property
    def checks(self) -> int:
        """How often the held-out loss is measured after the start."""
        return _clamp(1, self.tokens // 1000, _clamp(4, self.tokens // 50_000, 40))

    @property
    def samples(self) -> int:
        """How many texts the model generates as examples of what it must keep."""
        return _clamp(16, self.tokens // 800, 512)

    @property
    def corpus_characters(self) -> int:
        """The most characters of the corpora that are read into memory."""
        return max(50_000_000, 10 * self.tokens)


def _clamp(lowest: int, value: int, highest: int) -> int:
    return max(lowest, min(value, highest))
