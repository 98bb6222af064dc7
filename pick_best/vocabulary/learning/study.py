"""Read a training corpus once: count its words, and choose the split pattern that they need."""

from collections import Counter
from collections.abc import Iterable

from ...progress import tracked
from ...runtime.members.spec import Spec
from ..editing.marks import MARK, PatternProposal, needs_marks
from ..editing.words import add_words, count_words, word_splitter
from ..summary import HeldOut, Summary


def count_training_words(
    spec: Spec, texts: HeldOut, proposal: PatternProposal, summary: Summary, symbols: Iterable[str] = ()
) -> Counter[str]:
    """Count the corpus's words. If they have marks, give `spec` the proposed pattern and add a note to `summary`."""
    # The corpus may be readable only once. So count with marks inside words, which can still be split afterwards.
    words = count_words(proposal.spec or spec, tracked(texts, "Reading documents"), symbols)
    if not words:
        raise ValueError("The corpus has no text to learn from; check its files and --column.")
    if proposal.note and needs_marks(
        words if proposal.spec else Counter(" ".join(texts.first_texts).split())
    ):
        spec["pre_tokenizer"] = (proposal.spec or spec)["pre_tokenizer"]
        summary.notes.append(proposal.note)
    elif proposal.spec:
        affected = [
            w for w in words if not proposal.changes_only_marks or (not w.isascii() and MARK.search(w))
        ]
        add_words(words, {word: words.pop(word) for word in affected}, word_splitter(spec))
    return words
