"""Learn new tokens from a corpus."""
