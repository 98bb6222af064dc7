"""Keep transformers 5 from replacing a saved pipeline with the one that is built into a model's class.

Next to the config.json of a few model types, it ignores `tokenizer_class` and reads only the vocabulary and the
merges from tokenizer.json. Only an `auto_map` prevents that, and it has a cost. If the folder is loaded without
trust_remote_code and saved again, the copy keeps the entry but not the file that it names, and then fails to
load with that flag. So a folder gets an `auto_map` only if its ids would otherwise be wrong.
"""

import json
from pathlib import Path

from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

from ...runtime.members.patterns import QWEN2_PATTERN
from ...runtime.members.spec import Spec, steps
from ..editing.patterns import QWEN3_5_PATTERN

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
"""The model types that always get their built-in pipeline. The value is the split pattern, if it is Qwen's."""


def needs_loader(spec: Spec, folder: Path, kind: type | None, edited: bool) -> bool:
    """Tell whether the class of the model in `folder` would change `spec`. With no model, go by the pattern.

    `kind` is the tokenizer's named class. If the tokenizer is `edited`, every named class raises an error on it.
    """
    if (model_type := _model_type(folder)) in REBUILT:
        is_own_class = kind is not None and kind.__name__ == TOKENIZER_MAPPING_NAMES.get(model_type)
        return edited or not (is_own_class or _is_built_in(spec, REBUILT[model_type]))
    used = [step["pattern"].get("Regex", "") for step in steps(spec["pre_tokenizer"]) if "pattern" in step]
    for stock in (QWEN2_PATTERN, QWEN3_5_PATTERN):
        tail = stock[stock.index(r"|\p{N}|") :]  # The tools edit only the part before the digits.
        if any(pattern.endswith(tail) for pattern in used):
            return model_type is None and (edited or not _is_built_in(spec, stock))
    return False


def _is_built_in(spec: Spec, pattern: str | None) -> bool:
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
