"""Get the same ids in llama.cpp."""
