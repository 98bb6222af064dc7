"""Add tokens learned from a corpus to a tokenizer, leaving every id in place."""

from ..corpus.reader import Corpus, read_texts
from ..runtime.members.sources import Source
from .base import MARKS_NOTE, editable_spec, finish, load
from .grown import SYMBOLS_KEY, GrownTokenizer
from .learning.learn import Learner
from .learning.size import choose_size
from .learning.study import study
from .limits import MAX_TOKEN_LENGTH, Limits, mostly_not_ascii, read_kept
from .marks import with_marks_in_words
from .summary import HeldOut, Summary, warn_if_short
from .symbols import Symbols, add_symbols, read_symbols


def extend(
    base: Source,
    corpus: Corpus,
    *,
    new_tokens: int | None = None,
    column: str | None = None,
    max_token_length: int = MAX_TOKEN_LENGTH,
    symbols: Symbols = (),
    keep: Corpus | None = None,
    marks: bool = True,
) -> GrownTokenizer:
    """Go on training `base` on `corpus`, and return it with `new_tokens` more tokens.

    Without `new_tokens`, the number is chosen, and `summary.curve` shows the sizes that were tried.
    `symbols` stay whole, and come on top of `new_tokens`. The texts of the corpus `keep` keep their ids.
    With `marks`, the split pattern is changed if it cuts the corpus's words at combining marks.

    >>> tok = extend("gpt2", "hindi.jsonl", new_tokens=8000)
    >>> len(tok), tok.summary.gain.tokens_after < tok.summary.gain.tokens_before
    (58257, True)
    """
    if new_tokens is not None and new_tokens < 0:
        raise ValueError(f"The number of new tokens must be 0 or more, not {new_tokens}.")
    limits, own = Limits(max_token_length), read_symbols(symbols)
    texts = HeldOut(read_texts(corpus, column=column))
    original = load(base)
    spec = editable_spec(original, "extend")
    if keep is not None:
        changed = with_marks_in_words(spec) if marks else None
        limits.kept = read_kept(spec, changed, read_texts(keep, column=column), own)
    add_symbols(spec, own)
    whole = [*own, *original.init_kwargs.get(SYMBOLS_KEY, ())]
    words, changed_pattern = study(
        spec, texts, marks=marks and not limits.kept.needs_base_pattern, whole=whole
    )
    limits.keep_ascii = mostly_not_ascii(words)
    learner, summary = Learner(spec, words, limits), Summary(len(original), len(original))
    if new_tokens is None:
        new_tokens = choose_size(learner, texts, summary, "--new-tokens")
    spec, pieces = learner.grown_sparing_ascii(new_tokens)
    warn_if_short(len(pieces), new_tokens, "the corpus is too small for more")

    tokenizer = finish(spec, original, pieces, own)
    summary.size_after, summary.gain = len(tokenizer), texts.gain(original, tokenizer)
    tokenizer.summary = summary
    if changed_pattern:
        summary.notes.append(MARKS_NOTE)
    elif limits.kept.needs_base_pattern:
        summary.notes.append("The split pattern still cuts at marks: changing it would change the kept ids.")
    if limits.keep_ascii and not own:
        summary.notes.append("The corpus is mostly not ASCII, so ASCII text keeps its ids.")
    return tokenizer
