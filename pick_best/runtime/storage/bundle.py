"""A saved composite: its source code, a config, and one bundle that holds every member.

The bundle is gzipped JSON Lines: a header, then each member's `tokenizer.json` as two lines, the second
being its merges. One file with a fixed name is what transformers fetches by revision, token and subfolder.
"""

import gzip
import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..composition import MAX_MEMBERS, Composition
from ..members.config import NAMED_TOKENS, SETTINGS, TOKEN_LISTS, MemberConfig, dumps
from ..picking.settings import RuleSettings, WordSettings
from .files import BUNDLE_FILE, CONFIG_FILE, SOURCE_FILE
from .probes import ChangedIdsError, Probes
from .source import source_code

FORMAT = 2

# A real bundle unpacks to about four times its size, and a large member takes 15 MB.
MAX_BYTES, MAX_RATIO, FREE_BYTES = 1_000_000_000, 32, 16_000_000

# Any other class, such as BertTokenizer, would load this folder as a tokenizer with no vocabulary.
# Each of them checks `truncation_side` and prints a value that it does not know, so this goes there.
NOTICE = "unset, because this is a PickBestTokenizer: load it with AutoTokenizer and trust_remote_code=True"


class BundleError(ValueError):
    names_its_fix = True


def bundle_bytes(composition: Composition, **extra: Any) -> bytes:
    """A composite that format 1 can describe is written in it, so its fingerprint is the same in each release."""
    rule = composition.rule
    newer = {"word": rule.word and asdict(rule.word), "keeps_added_tokens": rule.keeps_added_tokens}
    newer = {key: value for key, value in newer.items() if value}
    header = {
        "format": 2 if newer else 1,
        "granularity": rule.granularity,
        "fidelity": rule.fidelity,
        **newer,
        "added_tokens": composition.added,
        "post_processor": composition.processor.spec,
        "members": [{"name": member.name, "settings": member.settings} for member in composition.members],
        **extra,
    }
    parts = (part for member in composition.members for part in (member.pipeline, member.merges))
    return "\n".join([dumps(header), *parts]).encode()


def read_bundle(path: str | None, folder: str) -> Composition:
    if path is None:
        raise BundleError(f"{folder!r} has no {BUNDLE_FILE}; copy the whole saved folder, or build it again.")
    try:
        first, *lines = _unpack(Path(path), folder).decode().split("\n", 2 * MAX_MEMBERS + 1)
        header = json.loads(first)
        if (version := header["format"]) > FORMAT:
            raise BundleError(
                f"{folder!r} was saved in format {version} and this code reads up to {FORMAT}; upgrade pick_best, "
                "or load it with AutoTokenizer and trust_remote_code=True in a program that does not "
                "import pick_best."
            )
        described = zip(header["members"], lines[::2], lines[1::2], strict=True)
        members = tuple(
            MemberConfig(about["name"], _settings(about["settings"]), *parts) for about, *parts in described
        )
        json.loads(lines[-1])  # The count of lines shows a cut anywhere but in the last.
        composition = Composition(members, _rule(header), header["added_tokens"], header["post_processor"])
        for member, names in zip(members[1:], header.get("unreachable", ()), strict=False):
            vars(member)["unreachable"] = names  # It need not be worked out again.
        if "probes" in header:
            Probes(**header["probes"]).check(composition, folder)
        return composition
    except (BundleError, ChangedIdsError):
        raise
    except (
        EOFError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        gzip.BadGzipFile,
        zlib.error,
    ) as error:
        raise BundleError(
            f"{BUNDLE_FILE} in {folder!r} is truncated or damaged; "
            "download or copy it again, or build it again."
        ) from error


def _rule(header: dict[str, Any]) -> RuleSettings:
    word = None
    if header["granularity"] == "word":
        word = WordSettings(**header["word"] | {"letters": tuple(header["word"]["letters"])})
    return RuleSettings(
        header["granularity"], header["fidelity"], header.get("keeps_added_tokens", False), word
    )


def _settings(saved: dict[str, Any]) -> dict[str, Any]:
    """Only those that are ever saved: a tokenizer's constructor has others that open or fetch files."""
    return {key: saved[key] for key in saved if key in (*SETTINGS, *NAMED_TOKENS, *TOKEN_LISTS)}


def _limit(packed_size: int) -> int:
    return min(MAX_BYTES, FREE_BYTES + MAX_RATIO * packed_size)


def _unpack(path: Path, folder: str) -> bytearray:
    limit, data = _limit(path.stat().st_size), bytearray()
    with gzip.open(path) as file:
        while len(data) <= limit and (block := file.read(1 << 20)):
            data += block
    if len(data) > limit:
        raise BundleError(
            f"{BUNDLE_FILE} in {folder!r} unpacks to over {limit // 10**6:,} MB, the limit for a bundle of "
            "its size, so it is damaged; download or copy it again, or build it again."
        )
    return data


def _pack(data: bytes) -> bytes:
    """Whatever is saved is within the limit on loading."""
    if len(data) > MAX_BYTES:
        raise ValueError(
            f"The members take {len(data) // 10**6:,} MB and the limit is {MAX_BYTES // 10**6:,}; "
            "drop or prune some."
        )
    packed = gzip.compress(data, compresslevel=4, mtime=0)
    return packed if len(data) <= _limit(len(packed)) else gzip.compress(data, compresslevel=0, mtime=0)


def write_composite(folder: Path, composition: Composition, settings: dict[str, Any]) -> None:
    (folder / SOURCE_FILE).write_bytes(source_code())
    extra: dict[str, Any] = {"probes": Probes.of(composition)._asdict()}
    if composition.rule.word:
        extra["unreachable"] = [member.unreachable for member in composition.members[1:]]
    data = bundle_bytes(composition, **extra)
    (folder / BUNDLE_FILE).write_bytes(_pack(data))
    config = {
        **settings,
        "tokenizer_class": "PickBestTokenizer",
        "auto_map": {"AutoTokenizer": ["pick_best_tokenizer.PickBestTokenizer", None]},
        # These two keep transformers from reading an older tokenizer's files that a repo may still hold.
        "fast_tokenizer_files": ["tokenizer.0.0.0.json"],
        "added_tokens_decoder": {},
        # With a vocabulary, another class gets as far as the notice. A caller may override the second one.
        "vocab": {},
        "tokenizer_truncation": {"max_length": 1, "strategy": NOTICE},
        "truncation_side": NOTICE,
        "pick_best_truncation_side": settings["truncation_side"],
    }
    text = json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False)
    (folder / CONFIG_FILE).write_text(text + "\n", encoding="utf-8")
