"""Read a training corpus once: count its words, and settle the split pattern that they need."""

from collections import Counter
from collections.abc import Iterable

from ...progress import tracked
from ...runtime.members.spec import Spec
from ..editing.marks import MARK, Offer, needs_marks
from ..editing.words import add_words, count_words, word_splitter
from ..summary import HeldOut, Summary


def study(
    spec: Spec, texts: HeldOut, offer: Offer, summary: Summary, whole: Iterable[str] = ()
) -> Counter[str]:
    """The counted words. If they have marks, `spec` takes the offered pattern, and `summary` says so."""
    # The corpus may be single-pass. Words with marks can be cut later, but their parts cannot be joined.
    words = count_words(offer.spec or spec, tracked(texts, "Reading documents"), whole)
    if not words:
        raise ValueError("The corpus has no text to learn from; check its files and --column.")
    if offer.note and needs_marks(words if offer.spec else Counter(" ".join(texts.opening).split())):
        spec["pre_tokenizer"] = (offer.spec or spec)["pre_tokenizer"]
        summary.notes.append(offer.note)
    elif offer.spec:
        affected = [w for w in words if not offer.changes_only_marks or (not w.isascii() and MARK.search(w))]
        add_words(words, {word: words.pop(word) for word in affected}, word_splitter(spec))
    return words
