"""`train`: learn a new vocabulary for the pipeline of an existing tokenizer."""

from ...corpus.reader import Corpus, read_texts
from ...runtime.members.sources import Source
from ...runtime.members.spec import Spec, steps, to_byte_level, token_names, unknown_id
from ..base import editable_spec, load
from ..classes.whisper import last_tokens, move_last
from ..editing.marks import propose_pattern
from ..editing.spec import PieceCodec, is_byte_level, is_wordpiece, replace_vocabulary
from ..grown import SYMBOLS_KEY, GrownTokenizer, build_tokenizer
from ..learning.learn import Learner
from ..learning.limits import MAX_TOKEN_LENGTH, Limits
from ..learning.size import choose_size
from ..learning.study import count_training_words
from ..summary import HeldOut, Summary, warn_if_short


def train(
    template: Source,
    corpus: Corpus,
    *,
    vocab_size: int | None = None,
    column: str | None = None,
    max_token_length: int = MAX_TOKEN_LENGTH,
    marks: bool = True,
    llama_cpp: bool = False,
) -> GrownTokenizer:
    """Train a new tokenizer on a corpus, with the settings of an existing one.

    The result has the algorithm, normalization, split pattern and added tokens of `template`, but its own
    vocabulary and ids. It makes a good member for a composite.

    Args:
        template: The tokenizer to copy the settings from, in any form that `extend` takes.
        corpus: The text to learn from, in any form that `read_texts` takes.
        vocab_size: The size of the new vocabulary. By default it is chosen from the corpus, and
            `summary.curve` lists the sizes that were tried.
        column: The column that holds the text. The default is `text`.
        max_token_length: The most characters that a token may have.
        marks: Change the split pattern if it cuts the corpus's words at combining marks.
        llama_cpp: Make a tokenizer that llama.cpp can run, even if it saves fewer tokens.

    Returns:
        An ordinary fast tokenizer, with a `summary` like that of `extend`.
    """
    limits, texts = Limits(max_token_length), HeldOut(read_texts(corpus, column=column))
    original = load(template)
    spec = editable_spec(original, "train")
    if llama_cpp and not (is_byte_level(spec) or is_wordpiece(spec)):
        raise ValueError(
            "llama.cpp needs a SentencePiece tokenizer's .model file, and train writes none; "
            "use a byte-level template, or extend this one."
        )
    symbols = original.init_kwargs.get(SYMBOLS_KEY, ())
    required = _required_pieces(spec, symbols)
    if vocab_size is not None and vocab_size <= len(required):
        raise ValueError(
            f"A vocabulary of {vocab_size:,} leaves no room to learn: the template's added tokens and bytes "
            f"take {len(required):,}. Pass a larger --vocab-size."
        )
    replace_vocabulary(spec, required)
    summary, proposal = (
        Summary(len(original), len(original)),
        propose_pattern(spec, type(original), marks=marks, llama_cpp=llama_cpp),
    )
    learner = Learner(spec, count_training_words(spec, texts, proposal, summary, symbols), limits)
    if vocab_size is None:
        vocab_size = choose_size(learner, texts, summary, "--vocab-size", len(required))
    spec, pieces = learner.grown(vocab_size - len(required))
    warn_if_short(len(required) + len(pieces), vocab_size, "the corpus is too small for more")

    if last := last_tokens(original.get_added_vocab()):
        move_last(spec, last)
    tokenizer = build_tokenizer(spec, original)
    summary.size_after, summary.gain = len(tokenizer), texts.gain(original, tokenizer)
    tokenizer.summary = summary
    return tokenizer


def _required_pieces(spec: Spec, symbols: list[str]) -> list[str]:
    """List the tokens that the pipeline refers to, and the byte tokens with which it can encode any text."""
    pieces = [token["content"] for token in spec["added_tokens"]]
    if (unknown := unknown_id(spec)) is not None:
        pieces.append(token_names(spec)[unknown])
    for step in steps(spec["post_processor"]):
        pieces += [token for entry in step.get("special_tokens", {}).values() for token in entry["tokens"]]
        pieces += [step[role][0] for role in ("cls", "sep") if role in step]
    if is_byte_level(spec):
        pieces += sorted(to_byte_level(bytes(range(256))))
    elif spec["model"].get("byte_fallback"):
        # Byte fallback would encode the space marker as its own bytes, and byte pieces can never merge.
        pieces += [f"<0x{byte:02X}>" for byte in range(256)]
        pieces += PieceCodec(spec).write(bytes(range(32, 127)))
    pieces += [PieceCodec(spec).write(symbol.encode()) for symbol in symbols if symbol not in pieces]
    return list(dict.fromkeys(pieces))
