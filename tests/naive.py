"""The rules of granularities "text" and "span", written for reading: one text at a time, with no shortcut."""

import json
import unicodedata
import zlib
from dataclasses import dataclass
from itertools import groupby, pairwise

from tokenizers import Tokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

DROPPED = "\uffff dropped"


@dataclass
class Token:
    member: int
    id: int | None  # None where the member drops text without a token.
    piece: str
    data: bytes | None
    start: int
    end: int


def token_bytes(spec, pieces):
    model, kind = spec["model"], spec["decoder"]["type"]
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    added = {token["id"]: token for token in spec["added_tokens"]}

    def read(index, piece):
        if (
            added.get(index, {}).get("special")
            or piece == model.get("unk_token")
            or index == model.get("unk_id")
        ):
            return None
        if kind == "ByteLevel":
            is_raw = piece not in model["vocab"] or not byte_of.keys() >= set(piece)
            return piece.encode() if is_raw else bytes(map(byte_of.get, piece))
        if kind == "WordPiece":
            return (piece[2:] if piece.startswith("##") and piece != "##" else " " + piece).encode()
        if model.get("byte_fallback") and len(piece) == 6 and piece.startswith("<0x"):
            return bytes([int(piece[3:5], 16)])
        return piece.replace("▁", " ").encode()

    return [
        read(index, added[index]["content"] if index in added else piece)
        for index, piece in enumerate(pieces)
    ]


class Member:
    def __init__(self, index, tokenizer):
        spec = json.loads(tokenizer.backend_tokenizer.to_str())
        spec.update(post_processor=None, truncation=None, padding=None)
        model, self.index = spec["model"], index
        self.special = {token["id"]: token["content"] for token in spec["added_tokens"] if token["special"]}
        self.markers = {t["id"] for t in spec["added_tokens"] if not t["content"].isspace()}
        self.kind = "bytes" if spec["decoder"]["type"] == "ByteLevel" else json.dumps(spec["decoder"])
        self.is_wordpiece = model["type"] == "WordPiece"
        self.pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
        self.data = token_bytes(spec, self.pieces)
        self.unknown = (
            model["unk_id"] if model["type"] == "Unigram" else model["vocab"].get(model["unk_token"])
        )
        if index:
            for token in spec["added_tokens"]:
                if token["special"] and model["type"] == "Unigram" and token["id"] < len(model["vocab"]):
                    model["vocab"][token["id"]][0] = f"\uffff{token['id']}"
                if token["special"] and (
                    model["type"] == "Unigram" or token["content"] not in model["vocab"]
                ):
                    token["content"] = f"\uffff{token['id']}"
        if self.unknown is None:
            model["vocab"].update({token["content"]: token["id"] for token in spec["added_tokens"]})
            model["vocab"][DROPPED], model["unk_token"] = len(tokenizer), DROPPED
        if index and model["type"] != "Unigram":
            kept = [t for t in spec["added_tokens"] if not t["special"] or t["content"] not in model["vocab"]]
            spec["added_tokens"] = kept
        self.engine = Tokenizer.from_str(json.dumps(spec))
        if index == 0 and self.is_wordpiece:
            self.data = [
                data and self.decode(["", piece]).encode()
                for data, piece in zip(self.data, self.pieces, strict=True)
            ]

    def encode(self, text):
        encoding = self.engine.encode(text)
        return [
            Token(self.index, i, self.pieces[i], self.data[i], *span)
            if i < len(self.pieces)
            else Token(self.index, None, "", None, *span)
            for i, span in zip(encoding.ids, encoding.offsets, strict=True)
        ]

    def decode(self, pieces):
        return self.engine.decoder.decode(pieces)

    def normalize(self, text):
        return self.engine.normalizer.normalize_str(text) if self.engine.normalizer else text


class Naive:
    def __init__(self, tokenizers, granularity, fidelity="strict"):
        self.members = [Member(index, tokenizer) for index, tokenizer in enumerate(tokenizers)]
        self.primary, self.granularity, self.fidelity = self.members[0], granularity, fidelity
        self.ids = {(0, index): index for index in range(len(self.primary.data))}
        by_bytes = {}
        for index in sorted(
            range(len(self.primary.data)), key=lambda i: self.primary.pieces[i].startswith("<0x")
        ):
            by_bytes.setdefault(self.primary.data[index], index)
        self.size = len(self.ids)
        for member in self.members[1:]:
            for index, data in enumerate(member.data):
                if granularity == "span" and data is not None and data in by_bytes:
                    self.ids[member.index, index] = by_bytes[data]
                elif granularity == "text" or data is not None or index == member.unknown:
                    self.ids[member.index, index] = by_bytes[data] = self.size
                    self.size += 1

    def encode(self, text):
        tokens = self.whole(text) if self.granularity == "text" else self.by_spans(text)
        return [self.ids[token.member, token.id] for token in tokens if token.id is not None]

    def segments(self, text):
        """Each stretch between special tokens: its text, the primary's tokens, and the special token after it."""
        position, tokens = 0, []
        staying = self.primary.markers if self.granularity == "text" else self.primary.special
        for token in self.primary.encode(text):
            if token.id in staying and token.piece in text[token.start : token.end]:
                yield text[position : token.start], tokens, [token]
                position, tokens = token.end, []
            else:
                token.start, token.end = token.start - position, token.end - position
                tokens.append(token)
        yield text[position:], tokens, []

    def whole(self, text):
        candidates, lost = [[] for _ in self.members], [0] * len(self.members)
        for segment, primary, cut in self.segments(text):
            for member in self.members:
                tokens = member.encode(segment) if member.index else primary
                candidates[member.index] += tokens + cut
                lost[member.index] += loss(tokens)

        def key(index):
            faithful = [text] if lost[0] else [text, self.decode(candidates[0])]
            ok = not lost[index] and (self.fidelity != "strict" or self.decode(candidates[index]) in faithful)
            return (
                (False, 0, len(candidates[index]))
                if ok or self.fidelity == "any"
                else (True, lost[index], len(candidates[index]))
            )

        keys = [key(index) for index in range(len(self.members))]
        tied = [index for index, value in enumerate(keys) if value == min(keys)]
        return candidates[tied[zlib.crc32(text.encode()) % len(tied)]]

    def decode(self, tokens):
        runs = [list(run) for _, run in groupby(tokens, lambda token: self.members[token.member].kind)]
        text = ""
        for run in runs:
            decode, pieces = self.members[run[0].member].decode, [token.piece for token in run]
            text += decode(pieces) if text[-1:] in " \t\n\r" else decode(["a", *pieces])[1:]
        return text

    def by_spans(self, text):
        result = []
        for segment, primary, cut in self.segments(text):
            spaces = len(segment) - len(segment.lstrip(" "))
            unknown = b" ?" if self.primary.is_wordpiece else b"?"
            spelled = b"".join(token.data or unknown for token in primary)
            if self.primary.is_wordpiece and cut and segment != " ":
                segment = segment.removesuffix(" ")
            if (
                segment
                and self.primary.encode("a")[0].data[:1] == b" "
                and spelled.startswith(b" " * (spaces + 1))
            ):
                segment = " " + segment
                for token in primary:
                    token.start, token.end = token.start + 1, token.end + 1
            result += (
                self.pick_spans(segment, [primary] + [m.encode(segment) for m in self.members[1:]]) + cut
            )
        return result

    def pick_spans(self, text, candidates):
        extents = [
            self.extents(member, text, tokens)
            for member, tokens in zip(self.members, candidates, strict=True)
        ]
        inside = {at for own in extents for start, end in own for at in range(start + 1, end)}
        result = []
        for low, high in pairwise(at for at in range(len(text) + 1) if at not in inside):
            parts = [
                [token for token, (start, _) in zip(tokens, own, strict=True) if low <= start < high]
                for tokens, own in zip(candidates, extents, strict=True)
            ]
            faithful = [text[low:high].encode()] + ([] if loss(parts[0]) else [spell(parts[0])])
            result += min(
                parts,
                key=lambda part: (bool(loss(part)) or spell(part) not in faithful, loss(part), len(part)),
            )
        return result

    def extents(self, member, text, tokens):
        """The characters that each token covers."""
        clusters = []
        for at, char in enumerate(text):
            is_mark = unicodedata.category(char)[0] == "M" or any(a <= char <= b for a, b in JOINING)
            if is_mark and clusters:
                clusters[-1][1] = at + 1
            else:
                clusters.append([at, at + 1])
        fused = [
            (a, b)
            for a, b in clusters
            if member.normalize(text[a:b]) != "".join(map(member.normalize, text[a:b]))
        ]
        spans = [
            (
                next((a for a, b in fused if a <= t.start < b), t.start),
                next((b for a, b in fused if a < t.end < b), t.end),
            )
            for t in tokens
        ]
        extents, before = [], 0
        for index, (token, (start, end)) in enumerate(zip(tokens, spans, strict=True)):
            reached = max(before, end)
            if start > before:
                owns_space = (token.data or b"")[:1] == b" " and text[start] != " "
                is_bare = (
                    owns_space
                    and token.data == b" "
                    and [s for s, _ in spans[index + 1 : index + 2]] == [start]
                )
                end = start if is_bare else end
                if member.index == 0:
                    start = before
                elif is_bare or (owns_space and text[start - 1] == " "):
                    start -= 1
            extents.append((start, end))
            before = reached
        return extents


JOINING = [("\u1160", "\u11ff"), ("\u3131", "\u318e"), ("\uff9e", "\uffdc")]


def loss(tokens):
    return sum(token.end - token.start for token in tokens if token.data is None)


def spell(tokens):
    return b"".join(token.data or b"" for token in tokens)
