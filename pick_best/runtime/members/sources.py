"""Turn what a user names as a tokenizer (a Hub id, a folder, a loaded object) into a fast tokenizer."""

import os
from typing import Any, Union

import transformers
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

Source = Union[str, "os.PathLike[str]", PreTrainedTokenizerBase, Tokenizer]


def load_tokenizer(source: Source, **options: Any) -> PreTrainedTokenizerFast:
    """`options` go to `AutoTokenizer.from_pretrained`. A loaded tokenizer is returned itself, not a copy."""
    if isinstance(source, Tokenizer):
        return PreTrainedTokenizerFast(tokenizer_object=source)
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        source = _load_by_name(name, options)
    elif isinstance(source, PreTrainedTokenizerBase):
        name = source.name_or_path or type(source).__name__
    else:
        raise TypeError(f"{source!r:.80} is not a tokenizer; pass a Hub id, a folder or a loaded tokenizer.")
    if not isinstance(source, PreTrainedTokenizerFast):
        raise ValueError(
            f"{name!r} is a {type(source).__name__}, which has no `tokenizers` backend; "
            "use a tokenizer that comes with a tokenizer.json."
        )
    return source


def is_composite(tokenizer: object) -> bool:
    """`isinstance` cannot tell, because a folder loaded as remote code brings its own copy of the class."""
    return any(cls.__name__ == "PickBestTokenizer" for cls in type(tokenizer).__mro__)


def _load_by_name(name: str, options: dict[str, Any]) -> PreTrainedTokenizerBase:
    if os.path.isfile(name):
        raise ValueError(f"{name!r} is a file; pass the folder that holds the tokenizer, or a Hub id.")
    if not os.path.isdir(name) and (name.startswith((".", "~")) or os.path.isabs(name)):
        raise ValueError(f"The folder {name!r} does not exist; check the path, or pass a Hub id.")
    try:
        # A config's `gguf_file` would be fetched with that config's own token, proxies and cache folder.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, **{"trust_remote_code": False, "gguf_file": None, **options}
        )
    except Exception as error:  # `tokenizers` raises a bare Exception for a damaged file.
        if getattr(error, "names_its_fix", False):
            raise
        cause = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".: ")
        raise ValueError(
            f"Cannot load a tokenizer from {name!r} ({cause}); check that it is a Hub id that you can "
            "read, or a folder with a whole saved tokenizer."
        ) from error
    # Given a model's config.json and no vocabulary, transformers builds a tokenizer of special tokens alone.
    if not is_composite(tokenizer) and len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise ValueError(f"{name!r} holds no vocabulary; save a tokenizer there, or name another source.")
    return tokenizer
