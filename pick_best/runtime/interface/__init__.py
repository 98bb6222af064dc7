"""What transformers and users call."""
