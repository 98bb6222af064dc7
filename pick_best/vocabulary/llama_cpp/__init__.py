"""Convert models for llama.cpp, and make sure that it gives the same ids."""
