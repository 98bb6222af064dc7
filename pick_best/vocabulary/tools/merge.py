"""`merge`: add the tokens of other tokenizers to a base, without a corpus."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise, zip_longest

from transformers import PreTrainedTokenizerFast

from ...corpus.reader import Corpus, read_texts
from ...progress import tracked
from ...runtime.members.sources import Source, is_composite
from ...runtime.members.spec import Spec, token_bytes, token_names
from ..base import editable_spec, finish, load
from ..editing.marks import needs_marks, propose_pattern
from ..editing.spec import (
    PieceCodec,
    append_pieces,
    backend_of,
    is_byte_level,
    is_wordpiece,
    members_of,
    piece_ids,
    spec_of,
)
from ..editing.symbols import add_whole_token
from ..editing.words import word_splitter
from ..grown import GrownTokenizer
from ..learning.limits import KeptTexts, mostly_not_ascii, nearly_none_ascii, read_kept
from ..learning.unigram import add_scored, ordinary_scores
from ..learning.wordpiece import character_counts
from ..llama_cpp.probe import MARKER, needs_marker, probe_pairs
from ..summary import Summary, warn_if_short

_LAST = float("inf")


def merge(
    base: Source,
    *donors: Source | list[Source],
    new_tokens: int | None = None,
    keep: Corpus | None = None,
    column: str | None = None,
    marks: bool = True,
    llama_cpp: bool = False,
) -> GrownTokenizer:
    """Return `base` with the tokens of other tokenizers added. No corpus is needed.

    Every token of `base` keeps its id, as with `extend`. A composite counts as its members, so
    `merge(composite)` adds the tokens of the other members to the primary.

    Args:
        base: The tokenizer whose ids stay, in any form that `extend` takes, or a composite.
        donors: The tokenizers to take tokens from. They may use another algorithm than `base` does.
        new_tokens: The most tokens to add. The donors take turns, each with its most frequent tokens
            first. By default, all tokens that `base` can use are added.
        keep: A corpus whose texts must keep their ids.
        column: The column of `keep` that holds the text. The default is `text`.
        marks: Change the split pattern if it cuts the donors' tokens at combining marks.
        llama_cpp: Make a tokenizer that llama.cpp can run, even if it saves fewer tokens.

    Returns:
        An ordinary fast tokenizer. Its `summary` has `size_before`, `size_after` and `notes`.
    """
    if new_tokens is not None and new_tokens < 0:
        raise ValueError(f"The number of new tokens must be 0 or more, not {new_tokens}.")
    original = load(base)
    primary, *others = members_of(original)
    spec = editable_spec(primary, "merge")
    sources = chain.from_iterable(d if isinstance(d, list | tuple) else [d] for d in donors)
    others += [member for source in sources for member in members_of(load(source))]
    if not others and not is_composite(original):
        raise ValueError("There is nothing to merge; name a donor after the base, or pass a composite.")

    known = set(token_bytes(spec))
    donor_tokens = [[token for token in _ranked_tokens(donor) if token not in known] for donor in others]
    summary, base_splitting = Summary(len(primary), len(primary)), spec["pre_tokenizer"]
    pattern = propose_pattern(spec, type(primary), marks=marks and new_tokens != 0, llama_cpp=llama_cpp)
    kept = (
        KeptTexts()
        if keep is None
        else read_kept(spec, primary, pattern.spec, read_texts(keep, column=column))
    )
    pattern = kept.allows(pattern)
    if pattern.note and any(needs_marks(_as_words(tokens)) for tokens in donor_tokens):
        spec = pattern.spec or spec
        summary.notes.append(pattern.note)
    markers = int(needs_marker(spec, base_splitting))
    if not markers:
        kept.pairs |= probe_pairs(spec, primary)
    add = {"BPE": _add_merged, "Unigram": _add_scored, "WordPiece": _add_wordpieces}[spec["model"]["type"]]
    pieces = add(spec, _take_turns(spec, donor_tokens), new_tokens and new_tokens - markers, kept)
    if markers:
        add_whole_token(spec, MARKER)
    warn_if_short(len(pieces) + markers, new_tokens, "the donors have no more that the base can use")
    symbols = _carry_added_tokens(spec, original) if is_composite(original) else []
    return finish(spec, original, summary, pieces, symbols)


def _ranked_tokens(donor: PreTrainedTokenizerFast) -> list[bytes]:
    spec = spec_of(donor)
    table, vocab = token_bytes(spec), spec["model"]["vocab"]
    order = list(range(len(table)))
    if isinstance(vocab, list):
        order = sorted(range(len(vocab)), key=lambda index: -vocab[index][1])
    elif merges := spec["model"].get("merges"):  # RoBERTa's ids, for one, are not in the order of its merges.
        made = [vocab[left + right] for left, right in merges if left + right in vocab]
        order = list(dict.fromkeys([*made, *order]))
    added = {token["id"] for token in spec["added_tokens"]}
    return [token for index in order if index not in added and (token := table[index])]


def _as_words(tokens: Iterable[bytes]) -> dict[str, int]:
    return {token.decode(errors="replace"): 1 for token in tokens}


def _take_turns(spec: Spec, donor_tokens: list[list[bytes]]) -> list[bytes]:
    """List the tokens that the base can use, one from each donor in turn, so that the donors share a budget."""
    fits = _fits(spec)
    usable = []
    for tokens in donor_tokens:
        if is_wordpiece(spec):  # It makes each punctuation mark and Chinese character a separate word.
            tokens = [token if fits(token) else b" " + token for token in tokens]
        keep_ascii = mostly_not_ascii(_as_words(tokens))
        usable.append([token for token in tokens if not (keep_ascii and token.isascii()) and fits(token)])
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*usable)))))


def _fits(spec: Spec) -> Callable[[bytes], bool]:
    """Make a test of whether a token can occur inside a word, after the base's normalizer and pre-tokenizer."""
    split, on_bytes, write = word_splitter(spec), is_byte_level(spec), PieceCodec(spec).write

    def fits(token: bytes) -> bool:
        text = token.decode(errors="ignore")
        if not on_bytes and (text.encode() != token or "\0" in text):
            return False
        if is_wordpiece(spec):
            word = text[1:] if text.startswith(" ") else "a" + text
            return bool(word) and split(word) == [word]
        word = text if on_bytes else write(token)
        # Also try the token after a letter. On its own, a token that begins with a mark would be split.
        return not text or any(word in part for probe in (text, "a" + text) for part in split(probe))

    return fits


def _add_merged(spec: Spec, wanted: list[bytes], budget: int | None, kept: KeptTexts) -> list[str]:
    write, read = PieceCodec(spec).write, PieceCodec(spec).read
    targets, budget = list(map(write, wanted)), budget and min(budget, sys.maxsize)
    steps = list(islice(_steps_towards(spec, targets, kept, lambda piece: True), budget))
    made = [read("".join(step)) for step in steps]
    if nearly_none_ascii(made) and any(map(bytes.isascii, made)):
        steps = list(
            islice(_steps_towards(spec, targets, kept, lambda piece: not read(piece).isascii()), budget)
        )
    pieces = list(map("".join, steps))
    append_pieces(spec, pieces)
    spec["model"]["merges"] += [list(step) for step in steps if len(step) == 2]
    return pieces


def _steps_towards(
    spec: Spec, targets: list[str], kept: KeptTexts, allow: Callable[[str], bool]
) -> Iterator[tuple[str, ...]]:
    """Yield the characters and merges that build each target, from the pieces that all earlier merges give.

    The base's merges run first. So copying the donor's own merges would give tokens that are never produced.
    """
    model = spec["model"]
    taken = set(token_names(spec))
    lacking = sorted(set("".join(targets)) - taken)
    vocab = model["vocab"] | {
        char: index for index, char in enumerate(lacking, max(model["vocab"].values()) + 1)
    }
    tokenize = backend_of(model={**model, "vocab": vocab, "dropout": None}).model.tokenize
    donor_rank = {piece: rank for rank, piece in enumerate(targets)}
    ranks: dict[tuple[str, str], int] = {}
    names, kept_characters = token_names(spec), set(kept.words)
    blocked = {(names[left], names[right]) for left, right in kept.pairs}
    for target in tracked(targets, "Merging tokens"):
        if missing := [char for char in dict.fromkeys(target) if char not in taken]:
            # A byte that the base drops, or encodes as one fallback token, gains nothing from a piece.
            if is_byte_level(spec) or any(char.isascii() or char in kept_characters for char in missing):
                continue
            taken.update(missing)
            yield from ((char,) for char in missing)
        parts = [token.value for token in tokenize(target)]
        while len(parts := _merged(parts, ranks)) > 1:
            free = [
                pair
                for pair in pairwise(parts)
                if pair not in blocked and "".join(pair) not in taken and allow("".join(pair))
            ]
            if not free:
                break
            pair = min(free, key=lambda pair: donor_rank.get("".join(pair), _LAST))
            ranks[pair] = len(ranks)
            taken.add("".join(pair))
            yield pair


def _merged(parts: list[str], ranks: dict[tuple[str, str], int]) -> list[str]:
    while found := [(ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks]:
        _, at = min(found)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts


def _add_scored(spec: Spec, wanted: list[bytes], budget: int | None, kept: KeptTexts) -> list[str]:
    """Add Unigram pieces. A donor's scores are on another scale, so its nth token gets the base's nth score."""
    known, scale = piece_ids(spec), ordinary_scores(spec)
    written = map(PieceCodec(spec).write, wanted)
    offered = dict.fromkeys(piece for token in written for piece in (*token, token))
    pieces = list(
        islice(
            (piece for piece in offered if piece not in known and piece not in kept.words),
            budget and min(budget, sys.maxsize),
        )
    )
    add_scored(spec, {piece: scale[min(rank, len(scale) - 1)] for rank, piece in enumerate(pieces)})
    return pieces


def _add_wordpieces(spec: Spec, wanted: list[bytes], budget: int | None, kept: KeptTexts) -> list[str]:
    """Add each token with its characters. WordPiece has no merges, but a missing character makes a word unknown."""
    known, write, words = (
        piece_ids(spec),
        PieceCodec(spec).write,
        [token.decode().strip() for token in wanted],
    )
    forms = defaultdict[str, list[str]](list)
    for piece in character_counts(spec, dict.fromkeys(words, 1)):
        forms[piece[-1]].append(piece)
    offered = dict.fromkeys(
        piece
        for token, word in zip(wanted, words, strict=True)
        for piece in chain(*map(forms.__getitem__, word), [write(token)])
    )
    pieces = [piece for piece in offered if piece not in known and piece not in kept.pieces]
    if nearly_none_ascii([piece.encode() for piece in pieces[:budget]]):
        pieces = [piece for piece in pieces if not piece.isascii()]
    append_pieces(spec, pieces[:budget])
    return pieces[:budget]


def _carry_added_tokens(spec: Spec, composite: PreTrainedTokenizerFast) -> list[str]:
    """Add the tokens that the user gave the composite, and return those that are not special."""
    present = {token["content"] for token in spec["added_tokens"]}
    later = [
        token for _, token in sorted(composite.added_tokens_decoder.items()) if token.content not in present
    ]
    for token in later:
        add_whole_token(spec, **token.__getstate__())
    return [token.content for token in later if not token.special]
