"""Hold several tokenizers, keep the shortest faithful encoding, and fit a model to the result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .registration import register

if TYPE_CHECKING:
    from .composite import PickBestTokenizer as PickBestTokenizer
    from .corpus.bulk import tokenize_corpus as tokenize_corpus
    from .corpus.reader import read_texts as read_texts
    from .evaluation.measure import evaluate as evaluate
    from .hub import push as push
    from .report.measure import compare as compare
    from .training.adapt import adapt_model as adapt_model
    from .training.lora import add_lora as add_lora
    from .vocabulary.extend import extend as extend
    from .vocabulary.joint import joint_vocabulary as joint_vocabulary
    from .vocabulary.llama_cpp.convert import to_gguf as to_gguf
    from .vocabulary.merge import merge as merge
    from .vocabulary.prune import prune as prune
    from .vocabulary.train import train as train
    from .vocabulary.verify import verify as verify

# Importing transformers takes seconds, so each name is imported on first use.
_HOMES = {
    "PickBestTokenizer": "composite",
    "adapt_model": "training.adapt",
    "add_lora": "training.lora",
    "compare": "report.measure",
    "evaluate": "evaluation.measure",
    "extend": "vocabulary.extend",
    "joint_vocabulary": "vocabulary.joint",
    "merge": "vocabulary.merge",
    "prune": "vocabulary.prune",
    "push": "hub",
    "read_texts": "corpus.reader",
    "to_gguf": "vocabulary.llama_cpp.convert",
    "tokenize_corpus": "corpus.bulk",
    "train": "vocabulary.train",
    "verify": "vocabulary.verify",
}
# A star import leaves out those that need an extra.
__all__ = [name for name in _HOMES if name not in ("adapt_model", "add_lora", "evaluate", "tokenize_corpus")]


def __dir__() -> list[str]:
    return list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pick_best' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


register()
