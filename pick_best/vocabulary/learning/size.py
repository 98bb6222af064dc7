"""Choose how many tokens to learn, by what they save on held-out text and how often they occur."""

from ..editing.spec import backend_of
from ..summary import CurvePoint, HeldOut, Summary
from .learn import Learner

SIZES = (500, 1_000, 2_000, 4_000, 8_000, 16_000, 32_000, 64_000, 128_000)
# A model cannot learn a row for a token that it hardly sees.
MIN_OCCURRENCES = 10
# A thousand more tokens in the vocabulary must shorten the text by at least this share.
MIN_SAVING = 0.005


def choose_size(learner: Learner, texts: HeldOut, summary: Summary, option: str, fixed: int = 0) -> int:
    """Return the largest size that still saves enough. `summary` gets the curve, and the reason for the choice.

    The sizes include `fixed` tokens that are not learned. `option` names the size's option in messages.
    """
    # Unknown text is short because it is lost, so the sizes that leave characters out cannot be compared.
    sizes = [size for size in SIZES if size > fixed + learner.essential]
    if not _is_frequent(learner, sizes[0] - fixed):
        frequent = next(n for n in range(learner.essential, sizes[0]) if not _is_frequent(learner, n + 1))
        if not frequent:
            raise ValueError(
                f"The corpus is too small to choose a size: no new token occurs {MIN_OCCURRENCES} times in it. "
                f"Add text, or pass {option}."
            )
        sizes.insert(0, fixed + frequent)

    best = _measured(learner, texts, sizes[0], fixed)
    summary.curve, reason = [best], "no larger size is tried"
    for size in sizes[1:]:
        point = _measured(learner, texts, size, fixed)
        if point.size > best.size:
            summary.curve.append(point)
        if not _is_frequent(learner, size - fixed):
            reason = f"more would add tokens that occur fewer than {MIN_OCCURRENCES} times"
            break
        if 1000 * (best.tokens - point.tokens) < MIN_SAVING * best.tokens * (point.size - best.size):
            reason = f"each further 1,000 would save less than {MIN_SAVING:.1%} of the tokens"
            break
        best = point
    best.chosen = True
    summary.notes.append(f"Chose {best.size:,} tokens, because {reason}. {option} sets another size.")
    return best.size


def _is_frequent(learner: Learner, budget: int) -> bool:
    learned = learner.best(budget)
    return len(learned.pieces) == budget and (learned.rarest is None or learned.rarest >= MIN_OCCURRENCES)


def _measured(learner: Learner, texts: HeldOut, size: int, fixed: int) -> CurvePoint:
    spec, pieces = learner.grown(size - fixed)
    rows = backend_of(**spec).encode_batch_fast(
        texts.documents or texts.first_texts, add_special_tokens=False
    )
    return CurvePoint(fixed + len(pieces), sum(map(len, rows)), learner.best(size - fixed).rarest)
