"""Make the new tokenizer if the user does not give one."""

import warnings
from typing import Any

from transformers import PreTrainedTokenizerFast

from ..composite import PickBestTokenizer
from ..vocabulary.classes.pipeline import named_class
from ..vocabulary.editing.marks import MARK
from ..vocabulary.learning.limits import same_in_file_and_class
from ..vocabulary.summary import Summary
from ..vocabulary.tools.extend import extend
from ..vocabulary.tools.train import train
from .samples import in_other_languages

TokenizerWithSummaries = tuple[PreTrainedTokenizerFast, list[Summary]]
"""A tokenizer, with the summary of `extend` or of each call to `train`."""


def make_extension(
    base: PreTrainedTokenizerFast, texts: list[str], samples: list[str], keep: list[str], **options: Any
) -> TokenizerWithSummaries:
    """Extend `base` so that `keep` keeps its ids, as do the `samples` that do not conflict with the new language."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The second call to `extend` gives the same warnings.
        trial = extend(base, iter(texts), **options) if samples else base
    # One kept word with a combining mark would rule out the split pattern that Hindi or Thai needs. So would one
    # text that the base's tokenizer class and its tokenizer.json split differently.
    if not named_class(trial):
        samples = same_in_file_and_class(base, samples)
    kept = [*keep, *(text for text in in_other_languages(samples, base, trial) if not MARK.search(text))]
    tokenizer = extend(base, iter(texts), keep=iter(kept) if kept else None, **options)
    return tokenizer, [tokenizer.summary]


def make_composite(
    base: PreTrainedTokenizerFast, corpora: dict[str, list[str]], size: int | None
) -> TokenizerWithSummaries:
    members = [train(base, iter(texts), vocab_size=size) for texts in corpora.values()]
    for member, name in zip(members, corpora, strict=True):
        member.name_or_path = name
    return PickBestTokenizer([base, *members]), [member.summary for member in members]
