"""Fold other tokenizers' tokens into a base, with no corpus."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise, zip_longest

from transformers import PreTrainedTokenizerFast

from ..runtime.members.sources import Source, is_composite
from ..runtime.members.spec import Spec, spellings, token_bytes
from .base import MARKS_NOTE, editable_spec, finish, load, members_of
from .grown import GrownTokenizer
from .learning.unigram import add_scored, ordinary_scores
from .limits import mostly_not_ascii, nearly_none_ascii
from .marks import needs_marks, with_marks_in_words
from .progress import tracked
from .spec import Spelling, append_pieces, backend_of, is_byte_level, piece_ids, spec_of
from .summary import Summary, warn_if_short
from .symbols import add_whole_token
from .words import word_splitter

_LAST = float("inf")


def merge(
    base: Source, *donors: Source | list[Source], new_tokens: int | None = None, marks: bool = True
) -> GrownTokenizer:
    """`base` with the donors' tokens, most useful first, and at most `new_tokens` new ids.

    Donors may be of any family. A composite stands for its members, so `merge(composite)` is the
    ordinary tokenizer nearest to it.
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
    offers = [[token for token in _ranked_tokens(donor) if token not in known] for donor in others]
    changed = with_marks_in_words(spec) if marks and any(needs_marks(_as_words(o)) for o in offers) else None
    spec = changed or spec
    wanted = _take_turns(spec, offers)
    add = _add_scored if spec["model"]["type"] == "Unigram" else _add_merged
    pieces = add(spec, wanted, new_tokens)
    warn_if_short(len(pieces), new_tokens, "the donors have no more that the base can use")
    symbols = _carry_added_tokens(spec, original) if is_composite(original) else []

    tokenizer = finish(spec, original, pieces, symbols)
    tokenizer.summary = Summary(len(primary), len(tokenizer), notes=[MARKS_NOTE] if changed else [])
    return tokenizer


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


def _take_turns(spec: Spec, offers: list[list[bytes]]) -> list[bytes]:
    """The tokens that the base can use, one from each donor in turn, so that they share a budget."""
    fits = _fits(spec)
    usable = []
    for offer in offers:
        keep_ascii = mostly_not_ascii(_as_words(offer))
        usable.append([token for token in offer if not (keep_ascii and token.isascii()) and fits(token)])
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*usable)))))


def _fits(spec: Spec) -> Callable[[bytes], bool]:
    """Whether a token can lie inside one of the base's words, as its normalizer leaves them."""
    split, on_bytes, write = word_splitter(spec), is_byte_level(spec), Spelling(spec).write

    def fits(token: bytes) -> bool:
        text = token.decode(errors="ignore")
        if not on_bytes and (text.encode() != token or "\0" in text):
            return False
        word = text if on_bytes else write(token)
        # After a letter, too: alone, a token that begins with a mark is split.
        return not text or any(word in part for probe in (text, "a" + text) for part in split(probe))

    return fits


def _add_merged(spec: Spec, wanted: list[bytes], budget: int | None) -> list[str]:
    write, read = Spelling(spec).write, Spelling(spec).read
    targets, budget = list(map(write, wanted)), budget and min(budget, sys.maxsize)
    steps = list(islice(_steps_towards(spec, targets, lambda piece: True), budget))
    made = [read("".join(step)) for step in steps]
    if nearly_none_ascii(made) and any(map(bytes.isascii, made)):
        steps = list(islice(_steps_towards(spec, targets, lambda piece: not read(piece).isascii()), budget))
    pieces = list(map("".join, steps))
    append_pieces(spec, pieces)
    spec["model"]["merges"] += [list(step) for step in steps if len(step) == 2]
    return pieces


def _steps_towards(spec: Spec, targets: list[str], allow: Callable[[str], bool]) -> Iterator[tuple[str, ...]]:
    """The characters and merges that build each target from the pieces that all earlier merges leave.

    Copying the donor's own merges would leave dead tokens, since the base's merges run first.
    """
    model = spec["model"]
    taken = set(spellings(spec))
    lacking = sorted(set("".join(targets)) - taken)
    vocab = model["vocab"] | {
        char: index for index, char in enumerate(lacking, max(model["vocab"].values()) + 1)
    }
    tokenize = backend_of(model={**model, "vocab": vocab, "dropout": None}).model.tokenize
    donor_rank = {piece: rank for rank, piece in enumerate(targets)}
    ranks: dict[tuple[str, str], int] = {}
    for target in tracked(targets, "Merging tokens"):
        if missing := [char for char in dict.fromkeys(target) if char not in taken]:
            # A byte that the base drops, or spells by fallback in one token, gains nothing from a piece.
            if is_byte_level(spec) or any(map(str.isascii, missing)):
                continue
            taken.update(missing)
            yield from ((char,) for char in missing)
        parts = [token.value for token in tokenize(target)]
        while len(parts := _merged(parts, ranks)) > 1:
            free = [pair for pair in pairwise(parts) if "".join(pair) not in taken and allow("".join(pair))]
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


def _add_scored(spec: Spec, wanted: list[bytes], budget: int | None) -> list[str]:
    """A donor's scores are on another scale, so its nth token scores like the base's nth."""
    known, scale = piece_ids(spec), ordinary_scores(spec)
    spelled = map(Spelling(spec).write, wanted)
    pieces = [piece for piece in dict.fromkeys(p for s in spelled for p in (*s, s)) if piece not in known][
        :budget
    ]
    add_scored(spec, {piece: scale[min(rank, len(scale) - 1)] for rank, piece in enumerate(pieces)})
    return pieces


def _carry_added_tokens(spec: Spec, composite: PreTrainedTokenizerFast) -> list[str]:
    """Add the tokens that the user gave the composite, and return those that are not special."""
    present = {token["content"] for token in spec["added_tokens"]}
    later = [
        token for _, token in sorted(composite.added_tokens_decoder.items()) if token.content not in present
    ]
    for token in later:
        add_whole_token(spec, **token.__getstate__())
    return [token.content for token in later if not token.special]
