"""A saved composite: its source code, a config, and one bundle that holds every member.

The bundle is gzipped JSON Lines: a header, then each member's `tokenizer.json` as two lines, the second
being its merges. One file with a fixed name is what transformers fetches by revision, token and subfolder.
"""

import gzip
import json
import shutil
import zlib
from pathlib import Path
from typing import Any

from .pick_best_blueprint import Blueprint, dumps
from .pick_best_composition import Composition
from .pick_best_folder import CONFIG_FILE

FORMAT = 1
BUNDLE_FILE = "pick_best_members.jsonl.gz"

# Any other class, such as BertTokenizer, would load this folder as a tokenizer with no vocabulary.
# Each of them checks `truncation_side` and prints a value that it does not know, so this goes there.
NOTICE = "unset, because this is a PickBestTokenizer: load it with AutoTokenizer and trust_remote_code=True"


class BundleError(ValueError):
    names_its_fix = True


def serialize(composition: Composition) -> bytes:
    header = {
        "format": FORMAT,
        "granularity": composition.granularity,
        "fidelity": composition.fidelity,
        "added_tokens": composition.added,
        "post_processor": composition.processor.spec,
        "members": [{"name": member.name, "settings": member.settings} for member in composition.members],
    }
    lines = [
        dumps(header),
        *(part for member in composition.members for part in (member.pipeline, member.merges)),
    ]
    return "\n".join(lines).encode()


def read_bundle(path: str | None, folder: str) -> Composition:
    if path is None:
        raise BundleError(f"{folder!r} has no {BUNDLE_FILE}; copy the whole saved folder, or build it again.")
    try:
        first, *lines = gzip.decompress(Path(path).read_bytes()).decode().split("\n")
        header = json.loads(first)
        version = header["format"]
        if version <= FORMAT:
            described = zip(header["members"], lines[::2], lines[1::2], strict=True)
            members = tuple(
                Blueprint(about["name"], about["settings"], *parts) for about, *parts in described
            )
            rest = (header[key] for key in ("granularity", "fidelity", "added_tokens", "post_processor"))
            return Composition(members, *rest)
    except (EOFError, KeyError, TypeError, ValueError, gzip.BadGzipFile, zlib.error) as error:
        raise BundleError(
            f"{BUNDLE_FILE} in {folder!r} is truncated or damaged; "
            "download or copy it again, or build it again."
        ) from error
    raise BundleError(
        f"{folder!r} was saved in format {version} and this code reads up to {FORMAT}; upgrade pick_best, "
        "or load it with AutoTokenizer and trust_remote_code=True in a program that does not "
        "import pick_best."
    )


def write_folder(folder: Path, composition: Composition, settings: dict[str, Any]) -> None:
    for source in Path(__file__).parent.glob("pick_best_*.py"):
        shutil.copyfile(source, folder / source.name)
    (folder / BUNDLE_FILE).write_bytes(gzip.compress(serialize(composition), compresslevel=4, mtime=0))
    config = {
        **settings,
        "tokenizer_class": "PickBestTokenizer",
        "auto_map": {"AutoTokenizer": ["pick_best_tokenizer.PickBestTokenizer", None]},
        # These two keep transformers from reading an older tokenizer's files that a repo may still hold.
        "fast_tokenizer_files": ["tokenizer.0.0.0.json"],
        "added_tokens_decoder": {},
        "truncation_side": NOTICE,
        "pick_best_truncation_side": settings["truncation_side"],
    }
    text = json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False)
    (folder / CONFIG_FILE).write_text(text + "\n", encoding="utf-8")
