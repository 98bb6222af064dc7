"""Recognize the byte-exact pipelines: those whose tokens decode to the text, after NFC and any dummy prefix.

Their ids need no decoding to check them, their offsets follow from the lengths of their tokens, and
fastokens gives the same ids as `tokenizers`. The few texts for which this may not hold are called doubtful.
"""

import re
from typing import Literal, NamedTuple

from ..ragged import IdSet, Ragged
from .engine import BARE_TOKEN
from .nfc_check import is_nfc
from .patterns import portable_splitter
from .spec import BYTE_PIECE, Spec, from_byte_level, steps, unknown_id
from .texts import SEPARATOR, Texts

MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
PREPEND_MARK = {"type": "Prepend", "prepend": "▁"}
# A space to the regex engine of one library and not to the other's.
_VOWEL_SEPARATOR = "\u180e"
# Digits of Unicode 17, which the `Digits` step knows and no regex engine does.
_NEW_DIGITS = [*map(chr, range(0x11DE0, 0x11DEA)), *map(chr, range(0x16FF4, 0x16FF7))]


class Preparation(NamedTuple):
    """What a member does to a text before it looks for tokens."""

    nfc: bool
    prefix: Literal["never", "if missing", "always"]
    space: str
    pre_tokenizer: Spec | None

    def adds_prefix(self, text: str) -> bool:
        return bool(text) and (self.prefix == "always" or (self.prefix == "if missing" and text[0] != " "))

    def apply(self, text: str) -> str:
        """For a text that is already in NFC."""
        text = " " + text if self.adds_prefix(text) else text
        return text if self.space == " " else text.replace(" ", self.space)


def preparation_of(spec: Spec) -> Preparation | None:
    """None unless the member is a BPE whose every step is known to keep every byte."""
    model = spec["model"]
    if model["type"] != "BPE" or model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        return None
    changes, splitters = list(steps(spec["normalizer"])), list(steps(spec["pre_tokenizer"]))
    if changes in ([MARK_SPACES], [PREPEND_MARK, MARK_SPACES]):
        # Gemma then splits at spaces, of which none are left.
        is_idle = all(step.get("pattern") == {"String": " "} and not step["invert"] for step in splitters)
        return Preparation(False, "always" if changes[1:] else "never", "▁", None) if is_idle else None
    if not splitters or any(step["type"] != "NFC" for step in changes):
        return None
    nfc, (*earlier, last) = bool(changes), splitters
    if last["type"] == "Metaspace" and not earlier and not last["split"]:
        is_bare = last["prepend_scheme"] == "never"
        return Preparation(nfc, "never" if is_bare else "if missing", last["replacement"], None)
    portable = list(map(portable_splitter, earlier))
    if last["type"] != "ByteLevel" or None in portable or (earlier and last["add_prefix_space"]):
        return None
    splitter = {**last, "add_prefix_space": False}
    if earlier:
        splitter = {"type": "Sequence", "pretokenizers": [*portable, splitter]}
    return Preparation(nfc, "if missing" if last["add_prefix_space"] else "never", " ", splitter)


class ExactPipeline:
    """`spec` must have an unknown token. `control` are the ids of control tokens that it no longer looks for."""

    def __init__(self, spec: Spec, how: Preparation, split_special: bool, control: list[int]) -> None:
        self.preparation, self._spec = how, spec
        self.is_bare = how.prefix == "never" and how.space == " "
        """Whether a text that is in NFC needs no more preparing."""
        # A control token may be an ordinary piece too. It is then emitted, and has no bytes.
        self.doubtful = IdSet(_doubtful_ids(spec, how, split_special) + control)
        kinds = {step["type"] for step in steps(how.pre_tokenizer)}
        self._forbidden = [_VOWEL_SEPARATOR] * ("Split" in kinds) + _NEW_DIGITS * ("Digits" in kinds)
        self._forbidden += [how.space, "<0x"] * (how.space != " ")
        self._find_forbidden = re.compile("|".join(map(re.escape, [SEPARATOR, *self._forbidden]))).search

    @staticmethod
    def of(spec: Spec, split_special: bool, control: list[int]) -> "ExactPipeline | None":
        how, contents = preparation_of(spec), [token["content"] for token in spec["added_tokens"]]
        if how is None or (how.nfc and not all(map(is_nfc, contents))):
            return None
        if how.space != " " and (spec["model"].get("ignore_merges") or " " in "".join(contents)):
            return None
        return ExactPipeline(spec, how, split_special, control)

    def spec_for_fastokens(self) -> Spec:
        """It reads texts that are prepared. An added token is found wherever its text is, whatever its flags."""
        how = self.preparation
        added = [
            {**token, **BARE_TOKEN}
            for token in self._spec["added_tokens"]
            # Such a token, as Gemma's `▁▁`, matches only where the text itself has that sign.
            if token["normalized"] or how.space == " " or how.space not in token["content"]
        ]
        edits = {"normalizer": None, "decoder": None, "pre_tokenizer": how.pre_tokenizer}
        model = self._spec["model"]
        if "" in model["vocab"]:  # Whisper has this token, which no text gives and fastokens refuses.
            model = {
                **model,
                "vocab": {name or SEPARATOR * 2: index for name, index in model["vocab"].items()},
            }
        return {**self._spec, **edits, "added_tokens": added, "model": model}

    def prepare(self, texts: Texts) -> Texts:
        return texts if self.is_bare else Texts(map(self.preparation.apply, texts))

    def prefixed_rows(self, texts: list[str]) -> list[int]:
        how = self.preparation
        return (
            [] if how.prefix == "never" else [row for row, text in enumerate(texts) if how.adds_prefix(text)]
        )

    def doubtful_rows(self, texts: Texts, tokens: Ragged) -> list[int]:
        present = [forbidden for forbidden in self._forbidden if forbidden in texts.joined]
        rows = [row for forbidden in present for row, text in enumerate(texts) if forbidden in text]
        return rows + tokens.rows_at(self.doubtful.places(tokens.values))

    def is_plain(self, text: str) -> bool:
        """Whether a short text needs no normalizing, and holds nothing that makes it doubtful."""
        return (not self.preparation.nfc or is_nfc(text)) and not self._find_forbidden(text)


def _doubtful_ids(spec: Spec, how: Preparation, split_special: bool) -> list[int]:
    """Ids whose presence means that the two libraries may differ, or that a byte was not kept."""
    added, vocab = spec["added_tokens"], spec["model"]["vocab"]
    # `tokenizers` looks for these first, whereas fastokens looks for all added tokens at once.
    early = {token["content"] for token in added if not token["normalized"]}
    beginnings = {text[:size] for text in early for size in range(1, len(text) + 1)}

    def overlaps(text: str) -> bool:
        return any(text[start:] in beginnings for start in range(len(text))) or any(
            map(text.__contains__, early)
        )

    def is_doubtful(token: Spec) -> bool:
        text = token["content"]
        if how.space != " " and how.space in text:
            return token["normalized"] or token["special"]
        return (
            how.prefix != "never"
            or any(token[flag] for flag in ("lstrip", "rstrip", "single_word"))
            or (token["special"] and split_special)
            or (token["normalized"] and overlaps(text))
            or (how.space == " " and text in vocab and from_byte_level(text) != text.encode())
        )

    ids = [token["id"] for token in added if is_doubtful(token)]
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
