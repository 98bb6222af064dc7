"""Why a text got the ids that it got."""

from dataclasses import dataclass
from html import escape
from itertools import pairwise

import numpy as np

from .pick_best_picker import Batch, Picker
from .pick_best_spans import contest
from .pick_best_trace import Trace

_COLOURS = ("#a6cee3", "#fdbf6f", "#b2df8a", "#cab2d6", "#fb9a99", "#ffed6f", "#8dd3c7", "#fccde5", "#d9d9d9")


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


@dataclass(frozen=True)
class Pick:
    """One unit, `text[start:end]`: each member's token count, whether it qualified, and who won."""

    start: int
    end: int
    winner: int
    counts: tuple[int, ...]
    qualified: tuple[bool, ...]


@dataclass(frozen=True)
class Standing:
    """One member on the whole text: the tokens it needs alone, and the picks it won and was barred from."""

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
        """The text cut at its tokens, for drawing. Tokens that share a character share a stretch."""
        groups: list[list[Token]] = []
        for token in self.tokens:
            if groups and token.start < groups[-1][-1].end:
                groups[-1].append(token)
            else:
                groups.append([token])
        edges = [0, *(group[-1].end for group in groups[:-1]), len(self.text)]
        return [(self.text[start:end], group) for (start, end), group in zip(pairwise(edges), groups, strict=False)]

    def _repr_html_(self) -> str:
        def paint(text: str, member: int, title: str = "") -> str:
            # A shadow marks the token's edge; padding or a border would break the shaping of joined letters.
            style = f"background:{colour(member)};color:#111;box-shadow:inset 1px 0 #fff"
            return f'<span style="{style}" title="{escape(title)}">{escape(text)}</span>'

        text = "".join(paint(part, own[0].member, " ".join(t.name for t in own)) for part, own in self.stretches())
        rows = "".join(
            f"<tr><td>{paint(f'{index} {m.name}', index)}</td><td>{m.count}</td><td>{m.won}</td><td>{m.barred}</td></tr>"
            for index, m in enumerate(self.members)
        )
        return (
            f'<p dir="auto" style="white-space:pre-wrap;line-height:2">{text}</p>'
            "<table><tr><th>Member</th><th>Tokens alone</th><th>Picks won</th><th>Barred from</th></tr>"
            f"{rows}<tr><td>Composite</td><td>{len(self.tokens)}</td><td></td><td></td></tr></table>"
        )


def explain(picker: Picker, text: str) -> Explanation:
    batch = Batch([text])
    trace, names = Trace(picker, batch), picker.vocabulary.names
    columns = (trace.ids.values.tolist(), trace.members.values.tolist(), trace.offsets(False).values.tolist())
    tokens = [Token(i, names[i] or "", member, *offsets) for i, member, offsets in zip(*columns, strict=True)]

    segments, readings = picker.read(batch, False)
    if picker.by_span:
        spans, page, cuts, _, qualified = contest(segments.texts, picker.members, readings, False, True)
        owner = np.arange(len(segments.texts)).repeat(np.diff(spans.bounds))
        sizes = np.diff(page.starts)[owner] - 1
        starts, ends = (np.minimum(at - page.starts[owner], sizes) for at in (cuts[:-1], cuts[1:]))
        starts, ends = (np.maximum(at + segments.origins[owner], 0)[sizes > 0] for at in (starts, ends))
        counts, qualified, winners = np.diff(spans.firsts)[:, sizes > 0], qualified[:, sizes > 0], spans.winners[sizes > 0]
        cut_out = len(readings[0].tokens.values) - counts[0].sum()
    else:
        tally = picker.tally(batch, segments, readings)
        counts, qualified, winners = tally.counts, tally.qualified(), tally.winners()
        starts, ends, cut_out = np.array([0]), np.array([len(text)]), 0

    rows = (starts.tolist(), ends.tolist(), winners.tolist(), counts.T.tolist(), qualified.T.tolist())
    picks = [Pick(start, end, won, tuple(n), tuple(ok)) for start, end, won, n, ok in zip(*rows, strict=True)]
    members = [
        Standing(blueprint.name, int(counts[i].sum() + cut_out), int((winners == i).sum()), int((~qualified[i]).sum()))
        for i, blueprint in enumerate(picker.vocabulary.space.blueprints)
    ]
    return Explanation(text, tokens, picks, members)
