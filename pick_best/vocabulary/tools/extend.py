"""`extend`: learn new tokens from a corpus, and add them to a tokenizer."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

from ...corpus.reader import Corpus, read_texts
from ...runtime.members.sources import Source
from ..base import editable_spec, finish, load
from ..classes.pipeline import CLASS_NOTE, FILE_NOTE, named_class
from ..editing.marks import propose_pattern
from ..editing.symbols import Symbols, add_symbols, add_whole_token, read_symbols
from ..grown import SYMBOLS_KEY, GrownTokenizer
from ..learning.learn import Learner
from ..learning.limits import MAX_TOKEN_LENGTH, Limits, mostly_not_ascii, read_kept
from ..learning.size import choose_size
from ..learning.study import count_training_words
from ..llama_cpp.probe import COSTLY_NOTE, MARKER, MAX_PROBE_COST, needs_marker, probe_cost, probe_pairs
from ..summary import HeldOut, Summary, warn_if_short

_SYMBOLS_NOTE = "The symbols change how this base splits text, and llama.cpp cannot split it that way"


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
    llama_cpp: bool = False,
) -> GrownTokenizer:
    """Learn new tokens from a corpus, and return `base` with those tokens added.

    Every token of `base` keeps its id. The one exception is Whisper, whose special tokens must stay last.

    >>> tok = extend("openai-community/gpt2", "hindi.jsonl", new_tokens=100)
    >>> tok.summary.size_after - tok.summary.size_before
    100

    Args:
        base: A byte-level BPE, SentencePiece BPE, Unigram or WordPiece tokenizer. Give a Hub id, a folder,
            a SentencePiece `.model` file or a loaded tokenizer, which is not changed.
        corpus: The text to learn from, in any form that `read_texts` takes.
        new_tokens: How many tokens to learn. By default the number is chosen from the corpus, and
            `summary.curve` lists the sizes that were tried.
        column: The column that holds the text, in `corpus` and in `keep`. The default is `text`.
        max_token_length: The most characters that a new token may have.
        symbols: Strings that must each be one token, or a file with one on each line or a JSON list.
            They are added on top of `new_tokens`.
        keep: A corpus whose texts must keep their ids.
        marks: Change the split pattern if it cuts the corpus's words at combining marks, such as Hindi's
            vowel signs.
        llama_cpp: Make a tokenizer that llama.cpp can run, even if it saves fewer tokens.

    Returns:
        An ordinary fast tokenizer. Its `summary` has `size_before`, `size_after`, `notes`, and `gain`,
        which counts the tokens of held-out documents before and after.
    """
    if new_tokens is not None and new_tokens < 0:
        raise ValueError(f"The number of new tokens must be 0 or more, not {new_tokens}.")
    limits, new_symbols = Limits(max_token_length), read_symbols(symbols)
    texts = HeldOut(read_texts(corpus, column=column))
    original = load(base)
    spec = editable_spec(original, "extend")
    summary, base_splitting = Summary(len(original), len(original)), deepcopy(spec["pre_tokenizer"])
    proposed = partial(
        propose_pattern, spec, type(original), marks=marks and new_tokens != 0, llama_cpp=llama_cpp
    )
    if keep is not None:
        limits.kept = read_kept(spec, original, proposed().spec, read_texts(keep, column=column), new_symbols)
    add_symbols(spec, new_symbols)
    if spec["pre_tokenizer"] != base_splitting:
        if llama_cpp:
            raise ValueError(f"{_SYMBOLS_NOTE}; leave out --symbols or --llama-cpp.")
        summary.notes.append(f"{_SYMBOLS_NOTE}.")
        limits.kept.class_pattern = None  # It does not keep the symbols whole.
    all_symbols = [*new_symbols, *original.init_kwargs.get(SYMBOLS_KEY, ())]
    words = count_training_words(spec, texts, limits.kept.allows(proposed()), summary, all_symbols)
    limits.keep_ascii = mostly_not_ascii(words)
    markers = int(new_tokens != 0 and needs_marker(spec, base_splitting))
    probe = set() if markers else probe_pairs(spec, original) - limits.kept.pairs

    learner = Learner(
        spec, words, replace(limits, kept=replace(limits.kept, pairs=limits.kept.pairs | probe))
    )
    if new_tokens is None:
        new_tokens = choose_size(learner, texts, summary, "--new-tokens", markers)
    grown, pieces = learner.grown_without_stray_ascii(new_tokens - markers)
    # The probe has common words of Russian, Chinese and Khmer, which cost some bases many tokens.
    if (
        probe
        and limits.keep_ascii
        and not llama_cpp
        and (cost := probe_cost(grown, words, probe)) > MAX_PROBE_COST
    ):
        grown, pieces = Learner(spec, words, limits).grown(new_tokens)
        summary.notes.append(COSTLY_NOTE.format(cost))
    if markers:
        add_whole_token(grown, MARKER)
    warn_if_short(len(pieces) + markers, new_tokens, "the corpus is too small for more")

    tokenizer = finish(grown, original, summary, pieces, new_symbols)
    if limits.kept.needs_base_class and not (named_class(tokenizer) or CLASS_NOTE in summary.notes):
        raise ValueError(
            "The symbols change the pipeline, and some of the kept texts would then get other ids in "
            "transformers 5; leave out --symbols or --keep."
        )
    summary.gain = texts.gain(original, tokenizer)
    if limits.keep_ascii and not new_symbols:
        ids = "the ids that the base's tokenizer.json gives it" if FILE_NOTE in summary.notes else "its ids"
        summary.notes.append(f"The corpus is mostly not ASCII, so ASCII text keeps {ids}.")
    return tokenizer
