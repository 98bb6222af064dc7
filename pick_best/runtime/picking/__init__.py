"""The rule of each granularity: which member's tokens a text gets."""
