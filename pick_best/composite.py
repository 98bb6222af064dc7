"""The public `PickBestTokenizer`. It adds `push_to_hub` to the runtime's class, and `AutoTokenizer` knows it."""

import os
from tempfile import TemporaryDirectory
from typing import Any

from transformers import AutoTokenizer, PretrainedConfig

from .runtime import tokenizer as runtime
from .runtime.members.config import MemberConfig
from .runtime.members.sources import Source, is_composite, load_tokenizer

# Scripts often push a model and its tokenizer with the same options. These apply only to the model.
_FOR_WEIGHTS = ("max_shard_size", "safe_serialization", "use_temp_dir")


class PickBestTokenizer(runtime.PickBestTokenizer):
    __doc__ = runtime.PickBestTokenizer.__doc__

    def push_to_hub(self, repo_id: str, **options: Any) -> str | None:
        """Upload the tokenizer and a model card in one commit, and return the commit's URL.

        The options are those of `pick_best.push`.
        """
        from .hub import push

        return push(
            self, repo_id, **{key: value for key, value in options.items() if key not in _FOR_WEIGHTS}
        ).url


def as_composite(source: Source) -> runtime.PickBestTokenizer:
    """Load any tokenizer as a composite of this release. An ordinary one becomes its only member, with the same ids."""
    tokenizer = load_tokenizer(source)
    if isinstance(tokenizer, runtime.PickBestTokenizer):
        return tokenizer
    if is_composite(tokenizer):  # It was loaded as remote code, which may be from any release.
        with TemporaryDirectory() as folder:
            tokenizer.save_pretrained(folder)
            composite = PickBestTokenizer.from_pretrained(folder)
        composite.name_or_path = tokenizer.name_or_path
        return composite
    # With one member the granularity changes no id, but it is part of the fingerprint that `tokenize` saves.
    member = MemberConfig.of(tokenizer)
    is_encoder = "cls_token" in member.settings and "chat_template" not in member.settings
    return PickBestTokenizer([member], granularity="text" if is_encoder else "span")


def list_of_sources(tokenizers: Any) -> list[Source]:
    """Accept one tokenizer where a list of them is expected."""
    is_one = isinstance(tokenizers, str | os.PathLike) or hasattr(tokenizers, "get_vocab")
    return [tokenizers] if is_one else list(tokenizers)


class _Config(PretrainedConfig):
    """`AutoTokenizer` registers a tokenizer under a config class, and then finds it by its name."""

    model_type = "pick_best"


AutoTokenizer.register(_Config, fast_tokenizer_class=PickBestTokenizer, exist_ok=True)
