"""Make a model need fewer tokens for your languages, by combining or extending tokenizers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .registration import register

__version__ = "0.2.0"

if TYPE_CHECKING:
    from .bulk.job import TokenizeJob as TokenizeJob
    from .bulk.job import tokenize_corpus as tokenize_corpus
    from .bulk.steps import TokenizeToParquet as TokenizeToParquet
    from .composite import PickBestTokenizer as PickBestTokenizer
    from .corpus.reader import read_texts as read_texts
    from .evaluation.measure import evaluate as evaluate
    from .hub import push as push
    from .report.measure import compare as compare
    from .training.adapt import adapt_model as adapt_model
    from .training.lora import add_lora as add_lora
    from .vocabulary.llama_cpp.convert import to_gguf as to_gguf
    from .vocabulary.tools.extend import extend as extend
    from .vocabulary.tools.joint import joint_vocabulary as joint_vocabulary
    from .vocabulary.tools.merge import merge as merge
    from .vocabulary.tools.prune import prune as prune
    from .vocabulary.tools.train import train as train
    from .vocabulary.tools.verify import verify as verify

# Importing transformers takes seconds, so each public name is imported from its module on first use.
_MODULES = {
    "PickBestTokenizer": "composite",
    "TokenizeJob": "bulk.job",
    "TokenizeToParquet": "bulk.steps",
    "adapt_model": "training.adapt",
    "add_lora": "training.lora",
    "compare": "report.measure",
    "evaluate": "evaluation.measure",
    "extend": "vocabulary.tools.extend",
    "joint_vocabulary": "vocabulary.tools.joint",
    "merge": "vocabulary.tools.merge",
    "prune": "vocabulary.tools.prune",
    "push": "hub",
    "read_texts": "corpus.reader",
    "to_gguf": "vocabulary.llama_cpp.convert",
    "tokenize_corpus": "bulk.job",
    "train": "vocabulary.tools.train",
    "verify": "vocabulary.tools.verify",
}
# `from pick_best import *` leaves out the names that need an optional dependency.
_NEED_AN_EXTRA = (
    "TokenizeJob",
    "TokenizeToParquet",
    "adapt_model",
    "add_lora",
    "evaluate",
    "tokenize_corpus",
)
__all__ = [name for name in _MODULES if name not in _NEED_AN_EXTRA]


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'pick_best' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


register()
