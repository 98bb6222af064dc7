"""The installed package's `PickBestTokenizer`: the class that is saved with a composite, made known to `AutoTokenizer`."""

from transformers import AutoTokenizer, PretrainedConfig

from .runtime import pick_best_tokenizer
from .runtime.pick_best_sources import Source, is_composite, load_tokenizer


class PickBestTokenizer(pick_best_tokenizer.PickBestTokenizer):
    __doc__ = pick_best_tokenizer.PickBestTokenizer.__doc__


def as_composite(source: Source) -> PickBestTokenizer:
    """A composite as it is, and any other tokenizer as the composite of itself alone, which has the same ids."""
    tokenizer = load_tokenizer(source)
    return tokenizer if is_composite(tokenizer) else PickBestTokenizer([tokenizer])


class _Config(PretrainedConfig):
    """`AutoTokenizer` registers a tokenizer under a config class, and then finds it by its name."""

    model_type = "pick_best"


AutoTokenizer.register(_Config, fast_tokenizer_class=PickBestTokenizer, exist_ok=True)
