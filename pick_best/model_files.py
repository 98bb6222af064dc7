"""The files that are saved with a model: patterns for their names, and a reader for the JSON ones."""

import json
import re
from pathlib import Path
from typing import Any

from .runtime.storage.files import CONFIG_FILE, TOKENIZER_FILES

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
LICENCE_FILES = tuple(  # In upper or lower case.
    re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", name) for name in _LICENCE_NAMES
)
# A processor may have a second tokenizer, such as InstructBLIP's `qformer_tokenizer`. Without that folder,
# transformers takes the model's own in its place.
SECOND_TOKENIZERS = tuple(f"*_tokenizer/{name}" for name in (CONFIG_FILE, *TOKENIZER_FILES))


def read_config(path: Path, kind: type = dict) -> Any:
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path.name} is not JSON ({error}); repair it, or save it again.") from error
    if not isinstance(config, kind):
        raise ValueError(f"{path.name} holds {config!r:.40} in place of its settings; save it again.")
    return config
