"""Which files of a folder belong to the tokenizer that was saved there.

A name is no proof: `vocab.txt` or `spm.model` may as well be a user's word list or another model.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path

CONFIG_FILE = "tokenizer_config.json"
BUNDLE_FILE = "pick_best_members.jsonl.gz"
SOURCE_FILE = "pick_best_tokenizer.py"

_TEMPLATES = ("chat_template.jinja", "additional_chat_templates/*.jinja")
_OWN_NAMES = (*_TEMPLATES, BUNDLE_FILE, "tokenizer.json", "special_tokens_map.json")
_OWN_VOCABULARIES = ("tekken.json", "tiktoken.model")
_COMMON_NAMES = (
    *("added_tokens.json", "merges.txt", "vocab.json", "vocab.txt"),
    *("sentencepiece.bpe.model", "spiece.model", "spm.model", "tokenizer.model"),
)

# Left beside a new tokenizer or new weights, any of these could be loaded in its place or mixed into it.
TOKENIZER_FILES = (*_OWN_NAMES, *_OWN_VOCABULARIES, *_COMMON_NAMES)
WEIGHT_FILES = (
    *("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model-*-of-*.bin", "pytorch_model.bin.index.json"),
)


def found(folder: Path, patterns: Iterable[str]) -> set[Path]:
    return {path for pattern in patterns for path in folder.glob(pattern) if not path.is_dir()}


def saved_files(folder: Path) -> set[Path]:
    """The files of the tokenizer in `folder`, other than its config."""
    if not found(folder, (CONFIG_FILE, BUNDLE_FILE, "tokenizer.json")):
        return set()
    files = found(folder, _OWN_NAMES)
    if found(folder, (BUNDLE_FILE, SOURCE_FILE)):
        files |= _source_files(folder)
        if folder / "tokenizer.json" not in files:
            return files
    if doubtful := found(folder, _COMMON_NAMES):
        ids = _vocabulary(folder)
        files.update(path for path in doubtful if ids and _lists(path, ids))
    return files | found(folder, _OWN_VOCABULARIES)


def mixed_in(folder: Path, config: Path) -> set[Path]:
    """The files of `folder` that transformers would read as a part of the tokenizer that has `config`."""
    lists_its_tokens = "added_tokens_decoder" in json.loads(config.read_bytes())
    older = () if lists_its_tokens else ("added_tokens.json", "special_tokens_map.json")
    return found(folder, (*_TEMPLATES, *older))


def _source_files(folder: Path) -> set[Path]:
    """Some releases saved the source as many files, all of which the first one imports."""
    entry = found(folder, [SOURCE_FILE])
    names = (
        name for path in entry for name in re.findall(rb"from \.(pick_best_\w+) import", path.read_bytes())
    )
    return entry | found(folder, (f"{name.decode()}.py" for name in names))


def _vocabulary(folder: Path) -> dict[str, int]:
    # A command checks its output by the names above, before it has waited for transformers.
    from tokenizers import Tokenizer

    from ..members.sources import load_tokenizer

    try:
        if (folder / "tokenizer.json").exists():
            return Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
        return load_tokenizer(folder, local_files_only=True).get_vocab()
    except Exception:  # noqa: BLE001 (`tokenizers` raises a bare one.)
        return {}  # What cannot be shown to belong stays.


def _lists(path: Path, ids: dict[str, int]) -> bool:
    """Whether the file holds this vocabulary, in the format that its name stands for."""
    data = path.read_bytes()
    if path.suffix == ".model":  # A SentencePiece model has each piece in UTF-8, and the piece's score next.
        sample = sorted(ids)[:: len(ids) // 100 + 1]
        return sum(piece.encode() + b"\x15" in data for piece in sample) >= 0.9 * len(sample)
    try:
        if path.suffix == ".json":
            listed = json.loads(data)
            return isinstance(listed, dict) and listed.items() <= ids.items()
        lines = data.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")
    except ValueError:
        return False
    if path.name == "vocab.txt":  # A token that is listed twice has only one of its ids.
        return sum(ids.get(line) == index for index, line in enumerate(lines)) >= 0.9 * len(lines)
    return all(" " in line and line.replace(" ", "") in ids for line in lines if line[:8] != "#version")
