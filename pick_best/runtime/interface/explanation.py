"""Why a text got the ids that it got."""

import unicodedata
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from ..picking.batch import TextBatch
from ..picking.picker import Picker

_COLOURS = ("#a6cee3", "#fdbf6f", "#b2df8a", "#cab2d6", "#fb9a99", "#ffed6f", "#8dd3c7", "#fccde5", "#d9d9d9")
_GREY = "#d5dae2"
# A browser would show nothing for these, or obey them.
_PICTURES = {code: chr(0x2400 + code) for code in range(32)} | {ord("\n"): "↵\n", 0x7F: "␡"}
_PICTURES |= {code: f"<U+{code:04X}>" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}
# The joiner, and the viramas that fuse the next consonant into a conjunct.
_JOINS_NEXT = "\u200d\u094d\u09cd\u0acd\u0b4d\u0c4d\u0ccd\u0d4d\u1039\u17d2"
# Not marks, yet drawn with the character before: joiners, Thai and Lao "am", and skin tones.
_JOINS_LAST = "\u200c\u200d\u0e33\u0eb3\U0001f3fb\U0001f3fc\U0001f3fd\U0001f3fe\U0001f3ff"


def colour(member: int) -> str:
    """The background, for dark text, that a member has wherever it is drawn."""
    return _COLOURS[member % len(_COLOURS)]


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    member: int
    start: int
    end: int
    unknown: bool = False


@dataclass(frozen=True)
class Pick:
    """One word, span or text, `text[start:end]`: each member's token count, whether it qualified, and who won."""

    start: int
    end: int
    winner: int
    counts: tuple[int, ...]
    qualified: tuple[bool, ...]


@dataclass(frozen=True)
class Standing:
    """One member on the whole text: its tokens, the picks that it won, and those that it did not qualify for.

    Under "word", a member's tokens are its own for each word, and the primary's for the rest.
    """

    name: str
    count: int
    won: int
    barred: int

    @property
    def qualified(self) -> bool:
        return not self.barred


@dataclass(frozen=True)
class Explanation:
    text: str
    tokens: list[Token]
    picks: list[Pick]
    members: list[Standing]

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens]

    def stretches(self) -> list[tuple[str, list[Token]]]:
        """The text cut at its tokens, for drawing. A letter and its marks stay in one stretch."""
        groups: list[list[Token]] = []
        for token in self.tokens:
            if groups and (token.start < groups[-1][-1].end or _is_joined(self.text, groups[-1][-1].end)):
                groups[-1].append(token)
            else:
                groups.append([token])
        edges = [0, *(group[-1].end for group in groups[:-1]), len(self.text)]
        return [
            (self.text[start:end], group)
            for (start, end), group in zip(pairwise(edges), groups, strict=False)
        ]

    def painted(self, plain: bool = False) -> str:
        """The text as HTML: tokens in their members' colours, or grey if `plain`; unknown ones struck out."""
        parts = []
        for part, tokens in self.stretches():
            # Stripes mark the tokens; padding or a border would break the shaping of joined letters.
            share = 100 / len(tokens)
            fill = _GREY if plain else colour(tokens[0].member)
            if len({token.member for token in tokens}) > 1:
                stops = (f"{colour(t.member)} 0 {share * i:.3g}%" for i, t in enumerate(tokens, 1))
                fill = f"linear-gradient(90deg,{','.join(stops)})"
            style = f"color:#111;background:linear-gradient(90deg,#fff 1px,#fff0 0) 0/{share:.4g}%,{fill}"
            if any(token.unknown for token in tokens):
                style += ";text-decoration:line-through #c00"
            names = " ".join(token.name for token in tokens)
            parts.append(f'<span style="{style}" title="{_html(names)}">{_html(part)}</span>')
        return "".join(parts) or _html(self.text)

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><td style="color:#111;background:{colour(index)}">{index} <bdi>{_html(m.name)}</bdi></td>'
            f"<td>{m.count}</td><td>{m.won}</td><td>{m.barred}</td></tr>"
            for index, m in enumerate(self.members)
        )
        # Without these classes, a notebook typesets whatever stands between two dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<p dir="auto" style="white-space:pre-wrap;line-height:2">{self.painted()}</p>'
            "<table><tr><th>Member</th><th>Tokens alone</th><th>Picks won</th><th>Times disqualified</th></tr>"
            f"{rows}<tr><td>Composite</td><td>{len(self.tokens)}</td><td></td><td></td></tr></table></div>"
        )


def _is_joined(text: str, at: int) -> bool:
    """Whether the characters on both sides of `at` are drawn as one shape."""
    if not 0 < at < len(text) or text[at].isspace():
        return False
    return text[at - 1] in _JOINS_NEXT or text[at] in _JOINS_LAST or unicodedata.category(text[at])[0] == "M"


def _html(text: str) -> str:
    return escape(text.translate(_PICTURES))


def explain_text(picker: Picker, text: str) -> Explanation:
    (picked,), vocabulary = picker.in_blocks(TextBatch([text]), picker.pick), picker.vocabulary
    columns = (rows.values.tolist() for rows in (picked.ids, picked.members, picked.offsets(False)))
    tokens = [
        Token(index, vocabulary.names[index] or "", member, start, end, index in vocabulary.unknown_ids)
        for index, member, (start, end) in zip(*columns, strict=True)
    ]
    counts, qualified, winners, places, uncontested = picked.scores()
    rows = (places().tolist(), winners.tolist(), counts.T.tolist(), qualified.T.tolist())
    picks = [
        Pick(start, end, won, tuple(n), tuple(ok)) for (start, end), won, n, ok in zip(*rows, strict=True)
    ]
    members = [
        Standing(config.name, int(own.sum()) + uncontested, int((winners == i).sum()), int((~is_in).sum()))
        for i, (config, own, is_in) in enumerate(
            zip(vocabulary.space.configs, counts, qualified, strict=True)
        )
    ]
    return Explanation(text, tokens, picks, members)
