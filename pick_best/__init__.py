"""Hold several tokenizers, keep the shortest faithful encoding, and fit a model to the result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .registration import register

if TYPE_CHECKING:
    from .composite import PickBestTokenizer

# Importing transformers takes seconds, so each name is imported on first use.
_HOMES = {
    "PickBestTokenizer": "composite",
    "adapt_model": "embeddings.adapt",
    "compare": "report.measure",
    "extend": "vocabulary.extend",
    "joint_vocabulary": "vocabulary.joint",
    "merge": "vocabulary.merge",
    "prune": "vocabulary.prune",
    "push": "hub",
    "train": "vocabulary.train",
    "verify": "vocabulary.verify",
}
__all__ = ["PickBestTokenizer"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pick_best' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


register()
