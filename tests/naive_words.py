"""The rule of granularity "word", written for reading: one token and one word at a time, with no table."""

import json
import math
import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from tokenizers import Tokenizer

from tests.naive import Naive, Token, spell

WINDOW, MARGIN, WORDS_PER_TOKEN = 64, 2, 8


@dataclass
class Shape:
    token: Token
    first: str | None = None
    last: str | None = None
    is_inside: bool = False
    is_kept: bool = False
    is_unknown: bool = False


class NaiveWords(Naive):
    def __init__(self, tokenizers, window=WINDOW):
        super().__init__(tokenizers, "span")
        self.window, primary = window, self.primary
        spec = json.loads(primary.engine.to_str())
        self.added = {token["id"] for token in spec["added_tokens"]}
        self.reserved = {
            token["id"]
            for token in spec["added_tokens"]
            if token["content"].startswith(" ")
            or (token["normalized"] and primary.normalize(token["content"]) != token["content"])
        }
        self.keeps_text = spec["model"]["type"] == "BPE" and primary.normalize("ﬁA").endswith("ﬁA")
        for member in self.members[1:]:
            member.engine = without_prefix(member.engine)

    def kind(self, character):
        """None for what always keeps the primary's tokens."""
        is_joiner = character in "\u200c\u200d"
        if "\U00020000" <= character < "\U00040000":
            return "letter"
        if is_joiner or unicodedata.category(character)[0] in "LM":
            is_unstable = is_joiner or unicodedata.normalize("NFKC", character) != character
            accepted = (
                [character, self.primary.normalize(character).removeprefix("▁")] if is_unstable else None
            )
            is_changed = is_unstable and any(m.normalize(character) not in accepted for m in self.members[1:])
            return "sign" if is_changed else "letter"
        return None if character.isascii() or character.isspace() else "sign"

    def encode(self, text):
        result, history, tokens = [], [], self.in_step(text, self.primary.encode(text))
        chunks = self.chunks(text, tokens)
        for chunk, following in zip_longest(chunks, chunks[1:]):
            own = [shape.token for shape in chunk]
            if any(s.token.id in self.primary.special and not s.is_unknown for s in chunk):
                history = []
            if any(shape.is_kept for shape in chunk) or (spell(own) == b" " and not own[1:]):
                result += own
                continue
            has_unknown = any(shape.is_unknown for shape in chunk)
            word = self.word(text, own, following, has_unknown)
            faithful = [word.encode(), self.normalized(word) if has_unknown else spell(own)]
            if not has_unknown and spell(own).decode(errors="ignore").encode() != spell(own):
                faithful = []
            offers = [member.encode(word) for member in self.members[1:]]
            offers = [o if spell(o) in faithful and all(map(self.may_be_used, o)) else None for o in offers]
            history.append([0 if has_unknown or o is None else len(own) - len(o) for o in offers])
            recent = history[-self.window :]
            needed = MARGIN + math.ceil(len(recent) / WORDS_PER_TOKEN)
            ahead = [has_unknown or sum(saved) >= needed for saved in zip(*recent, strict=True)]
            candidates = [o for o, is_ahead in zip(offers, ahead, strict=True) if is_ahead and o is not None]
            result += min([own] * (not has_unknown) + candidates, key=len, default=own)
        return [self.ids[token.member, token.id] for token in result if token.id is not None]

    def may_be_used(self, token):
        return token.data is not None and self.ids[token.member, token.id] not in self.reserved

    def in_step(self, text, tokens):
        """T5's offsets are early by as many characters as it removed at the start, or after a special token."""
        if self.primary.normalize("\x04") or self.primary.is_wordpiece:
            return tokens
        start = 0
        for token in tokens:
            if token.id in self.primary.special and token.piece in text[token.start : token.end]:
                start = token.end
            else:
                lag = next(
                    at for at, character in enumerate(text[start:]) if self.primary.normalize(character)
                )
                token.start, token.end = token.start + lag, token.end + lag
        return tokens

    def normalized(self, word):
        parts = self.primary.normalize(word).replace("▁", " ").split()
        return (word if self.keeps_text else " " * word.startswith(" ") + " ".join(parts)).encode()

    def word(self, text, own, following, has_unknown):
        spelled = spell(own).decode(errors="replace")
        if self.keeps_text and not has_unknown:
            return spelled
        start, end = own[0].start, own[-1].end
        while (
            end < (following[0].token.start if following else len(text)) and self.kind(text[end]) == "letter"
        ):
            end += 1
        word = text[start:end]
        if (own[0].data or b" " * self.primary.is_wordpiece).startswith(b" "):
            word = " " + re.sub(r"^[^\S\x1c-\x1f]*", "", word)  # Python alone takes those four for spaces.
        is_in_step = self.normalized(word).replace(b" ", b"") == spell(own).replace(b" ", b"")
        return word if has_unknown or is_in_step else spelled

    def chunks(self, text, tokens):
        shapes = self.shapes(text, tokens)
        chunks = [shapes[:1]] if shapes else []
        for before, shape in pairwise(shapes):
            touches = shape.token.start == before.token.end
            if self.primary.is_wordpiece and touches and shape.first is None and not shape.is_kept:
                shape.first = self.kind(text[shape.token.start])
            is_ordinary = all(s.token.id not in self.added or s.is_unknown for s in (before, shape))
            overlaps = shape.token.start < before.token.end
            if overlaps and (shape.is_unknown or (is_ordinary and not self.keeps_text)):
                shape.is_inside = True
            if shape.is_inside or (shape.first and before.last in (shape.first, "space")):
                chunks[-1].append(shape)
            else:
                chunks.append([shape])
        return chunks

    def shapes(self, text, tokens):
        # For each byte that the tokens spell, the character that it is a part of.
        spelled = b"".join(token.data or b"\xfe" for token in tokens).decode(errors="surrogateescape")
        owners = [c for c in spelled for _ in c.encode(errors="surrogateescape")]
        shapes, at = [], 0
        for token in tokens:
            data, typed = token.data or b"\xfe", text[token.start : token.end]
            kinds, at = [self.kind(character) for character in owners[at : at + len(data)]], at + len(data)
            is_inside, inner = 0x80 <= data[0] < 0xC0, data.removeprefix(b" ").decode(errors="ignore")
            if token.id in (None, self.primary.unknown) and not (
                token.id in self.added and token.piece in typed
            ):
                first = None if self.primary.is_wordpiece else self.kind(typed[0]) or "sign"
                shapes.append(Shape(token, first, self.kind(typed[-1]) or "sign", is_unknown=True))
            elif token.id in self.added or None in map(self.kind, inner):
                shapes.append(Shape(token, is_inside=is_inside and token.id not in self.added, is_kept=True))
            elif data == b" ":
                shapes.append(Shape(token, last="space"))
            else:
                is_kept = None in kinds[data.startswith(b" ") :]
                shapes.append(Shape(token, kinds[0], kinds[-1], is_inside, is_kept))
        return shapes


def without_prefix(engine):
    spec = engine.to_str()
    for old, new in [
        ('"add_prefix_space":true', '"add_prefix_space":false'),
        ('"prepend_scheme":"always"', '"prepend_scheme":"never"'),
        ('"prepend_scheme":"first"', '"prepend_scheme":"never"'),
        ('{"type":"Prepend","prepend":"▁"},', ""),
        ('{"type":"WhitespaceSplit"},', ""),
    ]:
        spec = spec.replace(old, new)
    return Tokenizer.from_str(spec)
