"""Make the tokenizer when the user brings none."""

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
from .home import in_other_languages

Made = tuple[PreTrainedTokenizerFast, list[Summary]]
"""A tokenizer, and what `extend` or each `train` reported."""


def make_extension(
    base: PreTrainedTokenizerFast, texts: list[str], samples: list[str], keep: list[str], **options: Any
) -> Made:
    """`keep` keeps its ids, and so do the `samples` that would not stand in the new language's way."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The second extension says it all again.
        trial = extend(base, iter(texts), **options) if samples else base
    # One kept word with a combining mark would bar the split pattern that Hindi or Thai needs.
    if not named_class(trial):  # So would one text that the base's class splits otherwise than its file.
        samples = same_in_file_and_class(base, samples)
    kept = [*keep, *(text for text in in_other_languages(samples, base, trial) if not MARK.search(text))]
    tokenizer = extend(base, iter(texts), keep=iter(kept) if kept else None, **options)
    return tokenizer, [tokenizer.summary]


def make_composite(base: PreTrainedTokenizerFast, corpora: dict[str, list[str]], size: int | None) -> Made:
    members = [train(base, iter(texts), vocab_size=size) for texts in corpora.values()]
    for member, name in zip(members, corpora, strict=True):
        member.name_or_path = name
    return PickBestTokenizer([base, *members]), [member.summary for member in members]
