"""`verify`: check an extended tokenizer against its base, whichever tool extended it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from transformers import PreTrainedTokenizerFast

from ...corpus.batching import batches
from ...corpus.reader import Corpus, read_texts
from ...progress import tracked
from ...runtime.members.sources import Source, is_composite
from ...runtime.members.spec import BYTE_PIECE, Spec, token_bytes, token_names, unknown_id
from ..base import load
from ..classes.pipeline import file_spec, follows_class, named_class
from ..classes.settings import all_settings_of
from ..classes.whisper import last_tokens
from ..editing.marks import MARK
from ..editing.spec import is_wordpiece, members_of, spec_of
from ..editing.words import word_splitter
from ..grown import SYMBOLS_KEY, from_spec
from ..learning.limits import nearly_none_ascii
from ..llama_cpp.compare import differences, ordinary_spec
from ..samples import SAMPLES

_MAX_OFFENDERS = 100_000
_EXCERPT = 200


@dataclass
class Check:
    promise: str
    """What must be true, as a sentence."""
    checked: int = 0
    failed: int = 0
    offenders: list[str] = field(default_factory=list)
    """The first 100,000 failures."""

    def record(self, failure: str | None) -> None:
        self.checked += 1
        if failure is not None:
            self.failed += 1
            if len(self.offenders) < _MAX_OFFENDERS:
                self.offenders.append(failure)


@dataclass(frozen=True)
class Verdict:
    checks: dict[str, Check]
    """The checks that apply, out of "ids", "alive", "length", "ascii", "round_trip" and "gguf"."""

    @property
    def ok(self) -> bool:
        return not any(check.failed for check in self.checks.values())

    def __bool__(self) -> bool:
        return self.ok


def verify(
    tokenizer: Source,
    base: Source | None = None,
    *,
    corpus: Corpus | None = None,
    column: str | None = None,
    gguf: str | os.PathLike[str] | None = None,
) -> Verdict:
    """Check an extended or merged tokenizer against the one that it was made from.

    It looks for ids that moved, new tokens that can never be produced, texts that need more tokens than
    before, and texts that no longer decode correctly. The texts are a few built-in samples, every token
    of both vocabularies, and `corpus`.

    Args:
        tokenizer: The tokenizer to check, as a Hub id, a folder or a loaded tokenizer.
        base: The tokenizer that it was made from. Without this or `gguf`, the only check is for tokens
            that can never be produced.
        corpus: More texts to check, in any form that `read_texts` takes.
        column: The column that holds the text. The default is `text`.
        gguf: A GGUF file. llama.cpp must give the same ids with it as `tokenizer` does.

    Returns:
        An object whose `ok` is true if every check passed. Its `checks` maps each check's name to the
        counts `checked` and `failed`, and to `offenders`, which describes the failures.
    """
    if base is None and gguf is None and corpus is not None:
        raise ValueError("A corpus is checked against another encoding of it; pass --base or --gguf as well.")
    texts: Iterable[str] = () if corpus is None else read_texts(corpus, column=column)
    new, checks = load(tokenizer), {}
    if gguf is not None:
        texts = texts if base is None else list(texts)
        checks["gguf"] = Check("llama.cpp gives each passage the same ids")
        for difference in differences(ordinary_spec(new), Path(gguf), SAMPLES, texts):
            checks["gguf"].record(difference)
    if base is None:
        return Verdict(checks or {"alive": _reachable(new, {})})
    old = load(base)
    # The generic class follows tokenizer.json, so the base must follow its file too.
    if named_class(old) and not (named_class(new) or is_composite(new) or follows_class(spec_of(new), old)):
        old = from_spec(file_spec(old), **all_settings_of(old))
    vocab = old.get_vocab()
    return Verdict(
        {
            "ids": _ids_kept(new, vocab),
            "alive": _reachable(new, vocab),
            **_on_texts(new, old, texts),
            **checks,
        }
    )


def _ids_kept(new: PreTrainedTokenizerFast, old: dict[str, int]) -> Check:
    check, ids = Check("Every id of the base keeps its token"), new.get_vocab()
    if last := last_tokens(old):
        check.promise += ", and Whisper's special tokens are last"
        old = old | {token: index for index, token in enumerate(last, len(ids) - len(last))}
    for token in sorted(old, key=old.__getitem__):
        outcome = f"is now {ids[token]}" if token in ids else "is gone"
        wanted = "must be" if last else "was"
        check.record(
            None if ids.get(token) == old[token] else f"{token!r} {wanted} {old[token]} and {outcome}"
        )
    return check


def _reachable(new: PreTrainedTokenizerFast, old: dict[str, int]) -> Check:
    check = Check("The model can produce each new token")
    for member in members_of(new):
        spec, tokenize = spec_of(member), member.backend_tokenizer.model.tokenize
        model = spec["model"]
        exempt = {unknown_id(spec), *(token["id"] for token in spec["added_tokens"])}
        if is_wordpiece(spec) and old:  # A base has pieces that are only placeholders, such as "[unused1]".
            _check_inside_words(
                check, spec, (p for p, i in model["vocab"].items() if p not in old and i not in exempt)
            )
        if model["type"] not in ("BPE", "Unigram") or model.get("continuing_subword_prefix"):
            continue  # Such a model only looks pieces up, or its pieces cannot be encoded on their own.
        suffix = model.get("end_of_word_suffix") or ""
        for index, piece in enumerate(token_names(spec)):
            if piece is None or piece in old or index in exempt or BYTE_PIECE.fullmatch(piece):
                continue
            if piece.endswith(suffix) and (word := piece.removesuffix(suffix)):
                parts = [token.value for token in tokenize(word)]
                check.record(None if parts == [piece] else f"{piece!r} ({index}) comes out as {parts}")
    return check


def _check_inside_words(check: Check, spec: Spec, pieces: Iterable[str]) -> None:
    """WordPiece can produce any piece, unless the normalizer or the pre-tokenizer changes its text first."""
    split, prefix = word_splitter(spec), spec["model"]["continuing_subword_prefix"]
    for piece in pieces:
        word = "a" + piece.removeprefix(prefix) if piece.startswith(prefix) else piece
        check.record(None if split(word) == [word] else f"{piece!r} reaches the model as {split(word)}")


def _on_texts(
    new: PreTrainedTokenizerFast, old: PreTrainedTokenizerFast, corpus: Iterable[str]
) -> dict[str, Check]:
    old_tokens = dict.fromkeys(_tokens(old))
    new_tokens = [token for token in dict.fromkeys(_tokens(new)) if token not in old_tokens]
    # Symbols and added tokens are cut out of any text, so they change its ids. Only the user's symbols and
    # special tokens may lengthen it: a vocabulary grown by `add_tokens` makes English up to half longer.
    user_tokens = {*new.init_kwargs.get(SYMBOLS_KEY, ()), *_special(new)} - set(old.get_added_vocab())
    symbols = user_tokens | (new.get_added_vocab().keys() - old.get_added_vocab().keys())
    has_user_token, has_symbol = _finder(user_tokens), _finder(symbols)
    checks = {"round_trip": Check("Text that round-tripped still does")}
    kind = type(members_of(old)[0].backend_tokenizer.model).__name__
    if is_composite(new) or kind == "BPE":
        checks["length"] = Check("Text without combining marks gets no longer")
    learned = [token for token in new_tokens if token.decode(errors="replace") not in symbols]
    if kind in ("BPE", "WordPiece") and nearly_none_ascii(learned) and not is_composite(new):
        checks["ascii"] = Check("The new tokens are for another script, so ASCII text keeps its ids")
    was_at, is_at = old.get_added_vocab(), new.get_added_vocab()
    moved = {was_at[token]: is_at.get(token) for token in last_tokens(was_at)}

    words = (token.decode(errors="ignore") for token in chain(old_tokens, new_tokens))
    texts = chain(
        SAMPLES, filter(None, words), (f"a{symbol}b {symbol} c" for symbol in sorted(symbols)), corpus
    )
    new, old, unknown = _safe_to_call(new), _safe_to_call(old), old.unk_token_id
    for batch in batches(tracked(texts, "Checking texts"), 200_000):
        for text, (before, was), (after, now) in zip(
            batch, _encode_and_decode(old, batch), _encode_and_decode(new, batch), strict=True
        ):
            quoted = repr(text[:_EXCERPT])
            if was == text:
                checks["round_trip"].record(
                    None if now == text else f"{quoted} decodes as {now[:_EXCERPT]!r}"
                )
            # A base that loses text is short for the wrong reason.
            if has_user_token(text) or (was != text and unknown in before):
                continue
            if "length" in checks and not MARK.search(text):
                longer = len(after) > len(before)
                checks["length"].record(
                    f"{quoted}: {len(before)} tokens, now {len(after)}" if longer else None
                )
            if "ascii" in checks and text.isascii() and not has_symbol(text):
                same = after == [moved.get(index, index) for index in before]
                checks["ascii"].record(None if same else f"{quoted} has other ids")
    return checks


def _special(tokenizer: PreTrainedTokenizerFast) -> list[str]:
    return [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]


def _finder(strings: Iterable[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(re.escape, strings)) or "(?!)").search


def _tokens(tokenizer: PreTrainedTokenizerFast) -> Iterator[bytes]:
    return filter(None, chain.from_iterable(token_bytes(spec_of(member)) for member in members_of(tokenizer)))


def _safe_to_call(tokenizer: PreTrainedTokenizerFast) -> PreTrainedTokenizerFast:
    """A call resets the backend's truncation and padding, and the caller's tokenizer must not change."""
    backend = tokenizer.backend_tokenizer
    return deepcopy(tokenizer) if backend.truncation or backend.padding else tokenizer


def _encode_and_decode(
    tokenizer: PreTrainedTokenizerFast, texts: list[str]
) -> Iterator[tuple[list[int], str]]:
    """Return each text's ids, and what they decode to."""
    if is_composite(tokenizer):
        rows = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        return zip(rows, tokenizer.batch_decode(rows, clean_up_tokenization_spaces=False), strict=True)
    backend = tokenizer.backend_tokenizer
    backend.no_truncation()
    backend.no_padding()
    rows = [encoding.ids for encoding in backend.encode_batch_fast(texts, add_special_tokens=False)]
    return zip(rows, backend.decode_batch(rows, skip_special_tokens=False), strict=True)
