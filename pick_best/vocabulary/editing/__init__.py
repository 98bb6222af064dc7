"""Read and change the parts of a tokenizer.json: its vocabulary, its split pattern and its added tokens."""
