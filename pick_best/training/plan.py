"""The size of a run, and the weights of its losses."""

import math
from dataclasses import dataclass

DEFAULT_TOKENS = 50_000


@dataclass(frozen=True)
class Plan:
    """docs/training.md explains the losses. The weights were chosen on held-out text of the training corpora."""

    tokens: int = DEFAULT_TOKENS
    seed: int = 0
    next_token_weight: float = 1.0
    guide_weight: float = 3.0
    state_weight: float = 2.0
    home_weight: float = 6.0
    shared_rate: float = 0.04
    """Adam's step for the maps that all rows share, as a share of a typical old weight."""
    own_rate: float = 0.015
    """The same for each row's own vector."""

    def __post_init__(self) -> None:
        if not isinstance(self.tokens, int) or self.tokens < 1:
            raise ValueError(
                f"Cannot train on {self.tokens!r} tokens; pass a whole --train-tokens of 1 or more."
            )
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**32:
            raise ValueError(f"The seed cannot be {self.seed!r}; pass a whole number from 0 to {2**32 - 1}.")

    @property
    def step_tokens(self) -> int:
        """A longer run takes both more steps and larger ones."""
        return _between(128, math.isqrt(self.tokens), 1024)

    @property
    def passage_tokens(self) -> int:
        return _between(64, self.step_tokens // 4, 256)

    @property
    def checks(self) -> int:
        """How often the held-out loss is measured after the start."""
        return _between(1, self.tokens // 1000, _between(4, self.tokens // 50_000, 40))

    @property
    def samples(self) -> int:
        """How many texts the model writes to protect what it knows."""
        return _between(16, self.tokens // 800, 512)

    @property
    def corpus_characters(self) -> int:
        """How much of the corpora is read into memory."""
        return max(50_000_000, 10 * self.tokens)


def _between(least: int, value: int, most: int) -> int:
    return max(least, min(value, most))
