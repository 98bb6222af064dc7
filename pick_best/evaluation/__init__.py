"""Measure models side by side, whatever their tokenizers. `results` can be imported without torch."""
