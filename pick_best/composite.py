"""The installed `PickBestTokenizer`: the runtime's class, with `push_to_hub`, known to `AutoTokenizer`."""

from tempfile import TemporaryDirectory
from typing import Any

from transformers import AutoTokenizer, PretrainedConfig

from .runtime import tokenizer as runtime
from .runtime.members.config import MemberConfig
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


def as_composite(source: Source) -> runtime.PickBestTokenizer:
    """A composite of this release. Any other tokenizer becomes the composite of itself alone, with the same ids."""
    tokenizer = load_tokenizer(source)
    if isinstance(tokenizer, runtime.PickBestTokenizer):
        return tokenizer
    if is_composite(tokenizer):  # Its folder's code was run, which may be that of any release.
        with TemporaryDirectory() as folder:
            tokenizer.save_pretrained(folder)
            composite = PickBestTokenizer.from_pretrained(folder)
        composite.name_or_path = tokenizer.name_or_path
        return composite
    # One member has nothing to pick, but `tokenize` records a fingerprint that holds the granularity.
    member = MemberConfig.of(tokenizer)
    is_encoder = "cls_token" in member.settings and "chat_template" not in member.settings
    return PickBestTokenizer([member], granularity="text" if is_encoder else "span")


class _Config(PretrainedConfig):
    """`AutoTokenizer` registers a tokenizer under a config class, and then finds it by its name."""

    model_type = "pick_best"


AutoTokenizer.register(_Config, fast_tokenizer_class=PickBestTokenizer, exist_ok=True)
