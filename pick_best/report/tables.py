"""Turn a comparison into tables of plain text, for the terminal, the HTML page and the model card."""

from typing import NamedTuple

from .results import CorpusCosts, Cost, Measurements, ratio

_COSTS = (
    *("Tokenizer", "Tokens", "Saving", "Same ids", "Bytes /token", "Tokens /word"),
    *("Unknown", "Byte fallback", "Round trip", "Vocab used"),
)
_MEMBERS = ("Member", "Wins", "Disqualified", "Tokens won", "Tokens if dropped", "Ids if dropped")


class Table(NamedTuple):
    title: str
    headers: tuple[str, ...]
    rows: list[tuple[str, ...]]


def all_tables(comparison: Measurements) -> list[Table]:
    total = comparison.total
    return cost_tables(comparison) + [member_table(total, cost) for cost in total.costs if cost.members]


def cost_tables(comparison: Measurements) -> list[Table]:
    return [_cost_table(corpus) for corpus in with_total(comparison)]


def with_total(comparison: Measurements) -> list[CorpusCosts]:
    return comparison.corpora + [comparison.total] * (len(comparison.corpora) > 1)


def _cost_table(corpus: CorpusCosts) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            cost.tokenizer,
            f"{cost.tokens:,}",
            percent(cost.saving) if index else "",
            percent(cost.same_ids_share) if index else "",
            _decimal(cost.bytes_per_token),
            _decimal(cost.tokens_per_word),
            percent(cost.unknown_share),
            percent(cost.byte_fallback_share),
            percent(cost.round_trip_share),
            percent(cost.vocab_used_share),
        )
        for index, cost in enumerate(corpus.costs)
    ]
    skipped = f", {corpus.skipped:,} damaged and skipped" if corpus.skipped else ""
    size = f"{counted(corpus.documents, 'document')}, {counted(corpus.bytes, 'byte')}{skipped}"
    return Table(f"{corpus.name}: {size}", _COSTS, rows)


def member_table(corpus: CorpusCosts, cost: Cost) -> Table:
    rows: list[tuple[str, ...]] = []
    for index, member in enumerate(cost.members):
        extra, saved = member.extra_tokens_if_dropped, member.ids_saved_if_dropped
        dropped = ("", "")
        if extra is not None and saved is not None:
            dropped = (f"{extra:+,} ({percent(ratio(abs(extra), cost.tokens))})", f"{-saved:,}")
        shares = (member.win_share, member.barred_share, ratio(member.tokens_won, cost.tokens))
        rows.append((f"{index} {member.member}", *map(percent, shares), *dropped))
    return Table(f"Members of {cost.tokenizer}, on {corpus.name}", _MEMBERS, rows)


def verdict(corpus: CorpusCosts) -> str:
    """Say which tokenizer to use. A lossy one is short because it drops text, so it is mentioned separately."""

    def rank(cost: Cost) -> tuple[bool, float, int, int]:
        # A round trip fails for one lost line break or for a page of unknown tokens, so those are ranked first.
        lossy = cost.round_trips < corpus.documents
        return lossy, round(cost.unknown_share or 0, 2) * lossy, -cost.round_trips, cost.tokens

    first, best = corpus.costs[0], min(corpus.costs, key=rank)
    gain = ""
    if best is not first and best.saving:
        gain = (
            f", {percent(abs(best.saving))} {'fewer' if best.saving > 0 else 'more'} than {first.tokenizer}"
        )
    if best.round_trips == corpus.documents:
        text = f"Fewest tokens with no text lost: {best.tokenizer}{gain}."
    else:
        text = "No tokenizer decodes every document exactly. "
        text += f"Fewest tokens among those that lose least: {best.tokenizer}{gain}."
    shortest = min(corpus.costs, key=lambda cost: cost.tokens)
    if shortest.tokens < best.tokens:
        changed = percent(ratio(corpus.documents - shortest.round_trips, corpus.documents))
        loss = f"changes {changed} of the documents"
        if best.round_trips <= shortest.round_trips:
            loss = f"{percent(shortest.unknown_share)} of its tokens are unknown"
        text += f" {shortest.tokenizer} needs fewer, but {loss}."
    return text


def percent(share: float | None) -> str:
    """Format a share. It is shown as 0% or 100% only if it is exactly that.

    >>> [percent(share) for share in (0, 0.00001, 0.256, 0.99999, 1)]
    ['0%', '<0.1%', '25.6%', '>99.9%', '100%']
    """
    if share is None:
        return "n/a"
    if share in (0, 1):
        return f"{abs(share):.0%}"
    text = f"{share:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%" if share < 1 else text}.get(text, text)


def _decimal(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
