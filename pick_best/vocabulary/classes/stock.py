"""Keep transformers 5 from replacing a saved pipeline with a model's stock one.

Beside the config.json of a few model types it ignores `tokenizer_class`, and keeps only the vocabulary
and merges of tokenizer.json. Nothing stops that but an `auto_map`, which has a cost: a copy that is loaded
without trust_remote_code and saved again keeps the entry, loses the file that it names, and no longer
loads with the flag. So a folder gets one only where its ids would otherwise be wrong.
"""

import json
from pathlib import Path

from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

from ...runtime.members.spec import Spec, steps
from ..editing.patterns import QWEN2_PATTERN, QWEN3_5_PATTERN

LOADER_FILE = "tokenization_as_saved.py"
LOADER_SOURCE = '''from transformers import PreTrainedTokenizerFast


class AsSavedTokenizer(PreTrainedTokenizerFast):
    """Adds nothing. Naming it in `auto_map` makes transformers use tokenizer.json as it stands."""
'''
AUTO_MAP = {"AutoTokenizer": [None, "tokenization_as_saved.AsSavedTokenizer"]}

REBUILT = {
    "qwen2": QWEN2_PATTERN,
    **dict.fromkeys(("qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp"), QWEN3_5_PATTERN),
    **dict.fromkeys(("hyperclovax_vision_v2", "siglip2")),
}
"""The model types that get a stock pipeline, each with its split pattern if the pipeline is Qwen's."""


def needs_loader(spec: Spec, folder: Path, kind: type | None, edited: bool) -> bool:
    """Whether the model in `folder`, or else a model of the tokenizer's own family, would change `spec`.

    `kind` is the tokenizer's named class. One that is `edited` makes every named class raise an error.
    """
    if (model_type := _model_type(folder)) in REBUILT:
        is_own_class = kind is not None and kind.__name__ == TOKENIZER_MAPPING_NAMES.get(model_type)
        return edited or not (is_own_class or _is_stock(spec, REBUILT[model_type]))
    used = [step["pattern"].get("Regex", "") for step in steps(spec["pre_tokenizer"]) if "pattern" in step]
    for stock in (QWEN2_PATTERN, QWEN3_5_PATTERN):
        tail = stock[stock.index(r"|\p{N}|") :]  # Growing edits only what comes before the digits.
        if any(pattern.endswith(tail) for pattern in used):
            return model_type is None and (edited or not _is_stock(spec, stock))
    return False


def _is_stock(spec: Spec, pattern: str | None) -> bool:
    if any(
        spec["model"].get(option) for option in ("ignore_merges", "byte_fallback", "dropout", "unk_token")
    ):
        return False
    match [step for part in ("normalizer", "pre_tokenizer", "decoder") for step in steps(spec[part])]:
        case [
            {"type": "NFC"},
            {"type": "Split", "pattern": {"Regex": used}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
            {"type": "ByteLevel"},
        ]:
            return bool(used == pattern)
    return False


def _model_type(folder: Path) -> str | None:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        return None
    return config.get("model_type") if isinstance(config, dict) else None
