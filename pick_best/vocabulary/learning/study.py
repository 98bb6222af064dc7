"""Read a training corpus once: count its words, and settle the split pattern that they need."""

from collections import Counter
from collections.abc import Iterable

from ...runtime.members.spec import Spec
from ..marks import MARK, needs_marks, with_marks_in_words
from ..progress import tracked
from ..words import add_words, count_words, word_splitter


def study(
    spec: Spec, texts: Iterable[str], *, marks: bool, whole: Iterable[str] = ()
) -> tuple[Counter[str], bool]:
    """The counted words, and whether `spec`'s pattern was changed to keep marks inside them."""
    # The corpus may be single-pass. Words with marks can be cut later, but their parts cannot be joined.
    changed = with_marks_in_words(spec) if marks else None
    words = count_words(changed or spec, tracked(texts, "Reading documents"), whole)
    if not words:
        raise ValueError("The corpus has no text to learn from; check its files and --column.")
    if changed is None:
        return words, False
    if needs_marks(words):
        spec["pre_tokenizer"] = changed["pre_tokenizer"]
        return words, True
    marked = [word for word in words if not word.isascii() and MARK.search(word)]
    add_words(words, {word: words.pop(word) for word in marked}, word_splitter(spec))
    return words, False
