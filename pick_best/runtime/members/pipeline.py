"""Run a member on fastokens, for the pipelines and texts where that provably changes no id.

The same proof shows that the tokens spell the text byte for byte, after any dummy prefix. So a text that
takes this path needs no decoding to check it, and its offsets follow from the lengths of its tokens.
"""

import re
from typing import Literal, NamedTuple

from ..ragged import Ragged
from .config import MemberConfig
from .engine import Engines, Texts
from .nfc import is_nfc
from .patterns import known_pattern
from .spec import BYTE_PIECE, Spec, from_byte_level, steps, unknown_id
from .token_table import IdSet

_LLAMA_NORMALIZER = [
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
]
# The two libraries use different regex engines. These are the constructs that both read alike.
_ESCAPE = r"\\[sSrnt]|\\p\{[LMNPSZ][a-z]?\}|\\[^0-9A-Za-z]"
_PORTABLE = re.compile(
    rf"(?:{_ESCAPE}|\[(?:{_ESCAPE}|&(?!&)|[^\\\[\]&])+\]|\(\?(?:i?:|[!=])|\((?!\?)|\{{\d+,\d+\}}(?![+?])"
    r"|[^\\\[\](.^${])*"
)
# A space to one of those engines and not to the other.
_VOWEL_SEPARATOR = "\u180e"
FULL_STOP = "。"


class Plan(NamedTuple):
    """What the member does to a text before it looks for tokens."""

    nfc: bool
    prefix: Literal["never", "if missing", "always"]
    space: str
    pre_tokenizer: Spec | None


def plan(spec: Spec) -> Plan | None:
    """None unless the member is a BPE whose every step is known to keep every byte."""
    model = spec["model"]
    if model["type"] != "BPE" or model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        return None
    normalizers, splitters = list(steps(spec["normalizer"])), list(steps(spec["pre_tokenizer"]))
    if normalizers == _LLAMA_NORMALIZER and not splitters:
        return Plan(False, "always", "▁", None)
    if not splitters or any(step["type"] != "NFC" for step in normalizers):
        return None
    nfc, (*cuts, last) = bool(normalizers), splitters
    if last["type"] == "Metaspace" and not cuts and not last["split"]:
        return Plan(
            nfc, "never" if last["prepend_scheme"] == "never" else "if missing", last["replacement"], None
        )
    if last["type"] != "ByteLevel" or not all(map(_only_cuts, cuts)):
        return None
    if not last["add_prefix_space"]:
        return Plan(nfc, "never", " ", spec["pre_tokenizer"])
    return None if cuts else Plan(nfc, "if missing", " ", {**last, "add_prefix_space": False})


def _only_cuts(step: Spec) -> bool:
    if step["type"] != "Split":
        return step["type"] == "Digits"
    pattern = step["pattern"].get("Regex")
    return (
        step["behavior"] == "Isolated"
        and not step["invert"]
        and bool(pattern and _PORTABLE.fullmatch(pattern))
    )


def is_splittable(spec: Spec) -> bool:
    """Whether a text gives the same ids in parts, if it is cut where a space or a full stop follows a word."""
    how = plan(spec)
    if how is None or how.prefix != "never" or how.space != " " or spec["model"].get("fuse_unk"):
        return False
    if any(
        token["rstrip"] or token["single_word"] or re.search(rf"\S[ {FULL_STOP}]", token["content"])
        for token in spec["added_tokens"]
    ):
        return False
    return known_pattern(spec) is not None


class FastEngine:
    """`spec` must have an unknown token. Without fastokens, `tokenizers` does the same work, less offsets."""

    def __init__(self, config: MemberConfig, spec: Spec, how: Plan, doubtful: IdSet) -> None:
        self.plan, self._doubtful = how, doubtful
        # Without its conditions a token is found wherever its text is, and then marks that text as doubtful.
        bare = dict.fromkeys(("lstrip", "rstrip", "single_word", "normalized"), False)
        added = [{**token, **bare} for token in spec["added_tokens"]]
        edit = {
            "normalizer": None,
            "decoder": None,
            "pre_tokenizer": how.pre_tokenizer,
            "added_tokens": added,
        }
        self.engines = Engines(config, {**spec, **edit})
        has_own_regex = any(step["type"] == "Split" for step in steps(how.pre_tokenizer))
        self._forbidden = [_VOWEL_SEPARATOR] * has_own_regex + [how.space, "<0x"] * (how.space != " ")

    @staticmethod
    def start(config: MemberConfig, spec: Spec, split_special: bool) -> "FastEngine | None":
        how, added = plan(spec), spec["added_tokens"]
        if how is None or (how.nfc and not all(is_nfc(token["content"]) for token in added)):
            return None
        if how.space != " " and (
            spec["model"].get("ignore_merges") or any(" " in t["content"] for t in added)
        ):
            return None
        # Another member's control token may be an ordinary piece too. It is then emitted, and has no bytes.
        matched = {token["id"] for token in added}
        control = [token["id"] for token in config.spec["added_tokens"] if token["id"] not in matched]
        return FastEngine(config, spec, how, IdSet(_doubtful_ids(spec, how, split_special) + control))

    def encode(self, texts: list[str]) -> tuple[Ragged, list[int]]:
        """The ids of each normalized text, and the texts whose rows are void because `tokenizers` must encode them."""
        _, prefix, space, _ = self.plan
        texts = texts if isinstance(texts, Texts) else Texts(texts)
        found = [forbidden for forbidden in self._forbidden if forbidden in texts.joined]
        refused = [row for forbidden in found for row, text in enumerate(texts) if forbidden in text]
        if prefix != "never":
            texts = Texts(" " + text if self._prefixes(text) else text for text in texts)
        if space != " ":
            texts = Texts(text.replace(" ", space) for text in texts)
        tokens, void = self.engines.encode(texts)
        return tokens, sorted({*refused, *void, *tokens.rows_at(self._doubtful.places(tokens.values))})

    def encode_one(self, text: str) -> list[int] | None:
        """For a text in NFC. None unless the ids are right and spell exactly the text."""
        for forbidden in self._forbidden:
            if forbidden in text:
                return None
        ids = self.engines.encode_one(text if self.plan.space == " " else text.replace(" ", self.plan.space))
        return ids if ids is not None and self._doubtful.ids.isdisjoint(ids) else None

    def prefixed(self, texts: list[str]) -> list[int]:
        """The texts that get a dummy prefix."""
        return (
            [] if self.plan.prefix == "never" else [i for i, text in enumerate(texts) if self._prefixes(text)]
        )

    def _prefixes(self, text: str) -> bool:
        prefix = self.plan.prefix
        return bool(text) and (prefix == "always" or (prefix == "if missing" and text[0] != " "))


def _doubtful_ids(spec: Spec, how: Plan, split_special: bool) -> list[int]:
    """Ids whose presence means that the two libraries may differ, or that a byte was not kept."""
    added, vocab = spec["added_tokens"], spec["model"]["vocab"]
    # `tokenizers` looks for these first, whereas fastokens looks for all added tokens at once.
    early = [token["content"] for token in added if not token["normalized"]]
    beginnings = {text[:size] for text in early for size in range(1, len(text) + 1)}

    def overlaps(text: str) -> bool:
        return any(text[start:] in beginnings for start in range(len(text))) or any(e in text for e in early)

    def doubtful(token: Spec) -> bool:
        text = token["content"]
        return (
            how.prefix != "never"
            or how.space != " "
            or any(token[flag] for flag in ("lstrip", "rstrip", "single_word"))
            or (token["special"] and split_special)
            or (token["normalized"] and overlaps(text))
            or (text in vocab and from_byte_level(text) != text.encode())
        )

    ids = [token["id"] for token in added if doubtful(token)]
    if (unknown := unknown_id(spec)) is not None:
        ids.append(unknown)
    # No merge makes a token whose letters the vocabulary lacks, yet fastokens finds it in a text.
    if lacking := set("".join(vocab)) - vocab.keys():
        holds_one = re.compile(f"[{re.escape(''.join(lacking))}]").search
        matched = {token["content"] for token in added}
        ids += [
            vocab[t] for t in filter(holds_one, vocab) if t not in matched and not BYTE_PIECE.fullmatch(t)
        ]
    return ids
