"""Fit a pretrained model to a new tokenizer."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError("Adapting a model needs torch; run `pip install 'pick_best[torch]'`.")
