"""Measuring tokenizers, and drawing the measurements."""
