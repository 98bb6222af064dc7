"""The files that are saved with a model: patterns for their names, and a reader for the JSON ones."""

import json
import re
from pathlib import Path
from typing import Any

from .runtime.storage.files import CONFIG_FILE, TOKENIZER_FILES, WEIGHT_FILES, found

LOADABLE_WEIGHTS = (*WEIGHT_FILES, "*.safetensors", "*.safetensors.index*.json", "adapter_model.bin")
"""The weights of a model or an adapter, in the formats that transformers and PEFT load."""
_OTHER_WEIGHTS = ("*model*.bin", "*model*.pt", "*.gguf", "*.onnx", "*.h5", "*.msgpack", "*.pth")


_LICENCE_NAMES = (
    "license*",
    "licence*",
    "*license",
    "*license.*",
    "notice",
    "notice.*",
    "copying*",
    "use_policy*",
)
LICENCE_FILES = tuple(  # These patterns match upper and lower case.
    re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", name) for name in _LICENCE_NAMES
)
# A processor may have a second tokenizer, such as InstructBLIP's `qformer_tokenizer`. Without that folder,
# transformers silently uses the model's main tokenizer instead.
SECOND_TOKENIZERS = tuple(f"*_tokenizer/{name}" for name in (CONFIG_FILE, *TOKENIZER_FILES))


def holds_weights(folder: Path) -> bool:
    """Tell whether a model's weights are in `folder`, in any format."""
    # A name such as `train.pt` may also mean Portuguese text, so it counts only next to a model's config.
    torch_files = ["*.pt"] if found(folder, ["config.json"]) else []
    return bool(found(folder, [*LOADABLE_WEIGHTS, *_OTHER_WEIGHTS, *torch_files]))


def read_config(path: Path, kind: type = dict) -> Any:
    """Parse a JSON file whose top level must be of the type `kind`."""
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path.name} is not JSON ({error}); repair it, or save it again.") from error
    if not isinstance(config, kind):
        raise ValueError(f"{path.name} holds {config!r:.40} instead of settings; save it again.")
    return config
