"""What transformers' tokenizer classes do beyond tokenizer.json, and how a result keeps it."""
