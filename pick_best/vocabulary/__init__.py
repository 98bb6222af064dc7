"""Ordinary tokenizers in, ordinary tokenizers out."""
