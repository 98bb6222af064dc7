"""`prune`: remove the tokens that a corpus needs least, from an ordinary tokenizer or a composite."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import orjson
from transformers import PreTrainedTokenizerFast

from ...composite import as_composite
from ...corpus.reader import Corpus, read_texts
from ...runtime.composition import Composition
from ...runtime.members.config import MemberConfig, dumps
from ...runtime.members.sources import Source, is_composite
from ...runtime.members.spec import Spec, steps
from ...runtime.ragged import Array
from ..base import load
from ..editing import spm
from ..editing.spec import name_of, spec_of
from ..grown import SYMBOLS_KEY, build_tokenizer
from ..pruning.choice import Choice, count_usage
from ..pruning.pieces import Pieces, pruned_model
from ..summary import Summary


def prune(
    tokenizer: Source, corpus: Corpus, *, vocab_size: int, column: str | None = None
) -> PreTrainedTokenizerFast:
    """Return a smaller tokenizer, with only the tokens that a corpus needs most.

    Single bytes, added and special tokens, and the parts of every remaining token always stay. The tokens
    keep their order but get new ids, so pass the result to `adapt_model`.

    >>> tok = prune("openai-community/gpt2", "english.jsonl", vocab_size=300)
    >>> len(tok)
    300

    Args:
        tokenizer: A composite, or an ordinary tokenizer in any form that `extend` takes. It is not changed.
        corpus: Text in every language that the result is for, in any form that `read_texts` takes.
        vocab_size: How many ids to keep. For a composite, this is the total over all members, and the
            primary keeps all its tokens.
        column: The column that holds the text. The default is `text`.

    Returns:
        A tokenizer of the same kind. Its `summary` has `size_before`, `size_after` and `notes`.
    """
    if not isinstance(vocab_size, Integral) or vocab_size < 1:
        raise ValueError(f"The vocabulary size must be a whole number above 0, not {vocab_size!r}.")
    texts, original = read_texts(corpus, column=column), load(tokenizer)
    if is_composite(original):
        pruned, note = _prune_members(as_composite(original), texts, vocab_size)
    else:
        pruned, note = _prune_ordinary(original, texts, vocab_size)
    if len(pruned) == len(original):
        warnings.warn(f"Nothing was removed: the tokenizer has only {len(original):,} ids.", stacklevel=2)
    pruned.summary = Summary(len(original), len(pruned), notes=[note])
    return pruned


def _prune_ordinary(
    original: PreTrainedTokenizerFast, texts: Iterable[str], size: int
) -> tuple[PreTrainedTokenizerFast, str]:
    pieces = Pieces(spec_of(original))
    if pieces.spec["model"]["type"] == "WordLevel":
        raise ValueError(
            f"{name_of(original)!r} is a WordLevel tokenizer, which loses every word that it drops; "
            "prune a BPE, Unigram or WordPiece one."
        )
    choice = Choice([pieces], [np.arange(len(pieces.names))], ())
    symbols = {symbol.encode() for symbol in original.init_kwargs.get(SYMBOLS_KEY, ())}
    symbol_ids = [token for token, data in enumerate(pieces.bytes) if data in symbols] if symbols else []
    for token in (*pieces.required(pieces.single_bytes), *symbol_ids):
        choice.add(0, token)
    _check_min_size(size, choice.size, "its alphabet and its added and special tokens")

    usage = count_usage(as_composite(original), texts)
    choice.fill(usage.counts, usage.scripts, size)
    (kept,) = choice.kept
    pruned = build_tokenizer(pieces.keep(kept), original)
    if model := spm.model_of(original):
        dropped = {name for token, name in enumerate(pieces.names) if token not in kept}
        pruned.sentencepiece_model = pruned_model(model, dropped)
    return pruned, _loss_note(usage.counts, choice.kept, 0)


def _prune_members(
    original: PreTrainedTokenizerFast, texts: Iterable[str], size: int
) -> tuple[PreTrainedTokenizerFast, str]:
    composition = original.composition
    composition.follow_backend()
    primary, *others = composition.members
    space, members = composition.space, [Pieces(_spec_with_merges(member)) for member in others]
    choice = Choice(
        members, space.maps[1:], [*range(space.starts[1]), *range(space.starts[-1], len(original))]
    )
    # The primary takes the text that a member cannot encode. Under fidelity "any", an unknown token would win instead.
    fallback_bytes = set() if original.fidelity == "any" else Pieces(primary.spec).single_bytes
    for number, pieces in enumerate(members):
        for token in pieces.required(fallback_bytes | pieces.single_bytes):
            choice.add(number, token)
    held = f"the primary's {space.starts[1]:,}, added tokens, and the other members' alphabets"
    _check_min_size(size, choice.size, held, ", or prune the primary and compose again")

    usage = count_usage(original, texts)
    choice.fill(usage.counts[1:], usage.scripts, size)
    trimmed = [
        config if len(kept) == len(pieces.names) else _with_spec(config, pieces.keep(kept))
        for config, pieces, kept in zip(others, members, choice.kept, strict=True)
    ]
    pruned = copy.deepcopy(original)
    processor = _moved_down(composition.processor.spec, space.starts[-1], len(original) - choice.size)
    pruned.composition = Composition((primary, *trimmed), composition.rule, composition.added, processor)
    return pruned, _loss_note(usage.counts[1:], choice.kept, int(usage.counts[0].sum()))


def _moved_down(processor: Spec | None, first: int, removed: int) -> Spec | None:
    """Lower the ids in a post-processor that come after all members' ids, which are those from `first` on."""

    def moved(index: int) -> int:
        return index - removed if index >= first else index

    processor = copy.deepcopy(processor)
    for step in steps(processor):
        for entry in step.get("special_tokens", {}).values():
            entry["ids"] = list(map(moved, entry["ids"]))
        for role in step.keys() & {"cls", "sep"}:
            step[role][1] = moved(step[role][1])
    return processor


def _spec_with_merges(member: MemberConfig) -> Spec:
    return orjson.loads(member.to_json(member.spec))


def _with_spec(member: MemberConfig, spec: Spec) -> MemberConfig:
    merges = spec["model"].pop("merges", None)
    name = member.name and member.name.removesuffix(" (pruned)") + " (pruned)"
    return replace(member, name=name, pipeline=dumps(spec), merges=dumps(merges))


def _check_min_size(size: int, least: int, held: str, other_fix: str = "") -> None:
    if size < least:
        raise ValueError(
            f"A size of {size:,} is below the {least:,} ids that the tokenizer must keep ({held}); "
            f"pass --vocab-size {least} or more{other_fix}."
        )


def _loss_note(counts: Sequence[Array], kept: Sequence[set[int]], untouched: int) -> str:
    total = sum(int(row.sum()) for row in counts)
    lost = total - sum(int(row[list(tokens)].sum()) for row, tokens in zip(counts, kept, strict=True))
    if not lost:
        return "Every token that the corpus uses was kept."
    return (
        f"Of the corpus's {total + untouched:,} tokens, {lost:,} ({lost / (total + untouched):.2%}) "
        "were removed, and will be encoded as smaller pieces."
    )
