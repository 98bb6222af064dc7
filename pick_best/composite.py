"""The installed `PickBestTokenizer`: the runtime's class, with `push_to_hub`, known to `AutoTokenizer`."""

from typing import Any

from transformers import AutoTokenizer, PretrainedConfig

from .runtime import tokenizer as runtime
from .runtime.members.sources import Source, is_composite, load_tokenizer

# Scripts pass a model and its tokenizer the same options, and these mean nothing to a tokenizer.
_FOR_WEIGHTS = ("max_shard_size", "safe_serialization", "use_temp_dir")


class PickBestTokenizer(runtime.PickBestTokenizer):
    __doc__ = runtime.PickBestTokenizer.__doc__

    def push_to_hub(self, repo_id: str, **options: Any) -> str | None:
        """Publish with a card, in one commit, and return its URL. See `pick_best.push` for the options."""
        from .hub import push

        return push(
            self, repo_id, **{key: value for key, value in options.items() if key not in _FOR_WEIGHTS}
        ).url


def as_composite(source: Source) -> PickBestTokenizer:
    """A composite as it is, and any other tokenizer as the composite of itself alone, with the same ids."""
    tokenizer = load_tokenizer(source)
    return tokenizer if is_composite(tokenizer) else PickBestTokenizer([tokenizer])


class _Config(PretrainedConfig):
    """`AutoTokenizer` registers a tokenizer under a config class, and then finds it by its name."""

    model_type = "pick_best"


AutoTokenizer.register(_Config, fast_tokenizer_class=PickBestTokenizer, exist_ok=True)
