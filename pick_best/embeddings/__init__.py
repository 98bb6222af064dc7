"""Give a pretrained model an embedding row for each id of a new tokenizer. `training` then trains the new rows."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError("Adapting a model needs torch; run `pip install 'pick_best[torch]'`.")
