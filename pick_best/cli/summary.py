"""Print what `extend`, `merge` or `train` did."""

from typing import TYPE_CHECKING

from .console import out, say, table

if TYPE_CHECKING:
    from ..vocabulary.summary import Summary


def print_summary(summary: "Summary", *, grown: bool = True, from_corpus: bool = True) -> None:
    """Pass `grown=False` for a tokenizer that was trained from scratch, and not made from a base."""
    if summary.curve:
        _print_curve(summary, "New tokens" if grown else "Vocabulary")
    before, after = summary.size_before, summary.size_after
    say(
        f"Added {after - before:,} tokens: {before:,} to {after:,}."
        if grown
        else f"Trained {after:,} tokens."
    )
    if gain := summary.gain:
        change = gain.tokens_after / max(gain.tokens_before, 1) - 1
        say(
            f"Held-out documents ({gain.documents:,}): {gain.tokens_before:,} tokens before, "
            f"{gain.tokens_after:,} now ({change:+.1%})."
        )
        if gain.unknown_before or gain.unknown_after:
            say(
                f"Unknown tokens, which lose text: {gain.unknown_before:,} before, {gain.unknown_after:,} now."
            )
    elif from_corpus:
        say("The saving was not measured, because no document could be held out from training.")
    for line in summary.notes:
        say(line)


def _print_curve(summary: "Summary", size: str) -> None:
    text = "Held-out tokens" if summary.gain else "Tokens, not held out"
    curve = table(size, text, "Change", "Rarest token occurs", "", text_columns=0)
    for previous, point in zip([None, *summary.curve], summary.curve, strict=False):
        curve.add_row(
            f"{point.size:,}",
            f"{point.tokens:,}",
            f"{point.tokens / max(previous.tokens, 1) - 1:+.1%}" if previous else "",
            "" if point.rarest is None else f"{point.rarest:,}",
            "chosen" if point.chosen else "",
        )
    out.print(curve)
