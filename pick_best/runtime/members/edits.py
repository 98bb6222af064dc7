"""Edits that make a tokenizer fit to compete as a member. None moves an id."""

from .spec import Spec, steps, unknown_id


def without_control_tokens(spec: Spec) -> Spec:
    """The same member and ids, except that a `<s>` in a text is read as the characters that it is made of."""
    special = {token["id"] for token in spec["added_tokens"] if token["special"]}
    ordinary = [token for token in spec["added_tokens"] if not token["special"]]
    model = _holding_added_tokens(spec, special)
    if model["type"] == "Unigram":  # Unigram finds a special piece in the text even if it is no added token.
        model["vocab"] = [
            [_unmatchable(i), p[1]] if i in special else p for i, p in enumerate(model["vocab"])
        ]
    return {**spec, "model": model, "added_tokens": ordinary}


def without_dummy_prefix(spec: Spec) -> Spec:
    """The same member, for one word at a time: it keeps the space before a word, and adds none."""
    splitters = list(steps(spec["pre_tokenizer"]))
    if any(step["type"] == "Metaspace" for step in splitters):
        splitters = [step for step in splitters if step["type"] != "WhitespaceSplit"]
    off = {"add_prefix_space": False, "prepend_scheme": "never"}
    splitters = [step | {key: off[key] for key in off if key in step} for step in splitters]
    changes = [step for step in steps(spec["normalizer"]) if step["type"] not in ("Prepend", "Strip")]
    return {
        **spec,
        "normalizer": {"type": "Sequence", "normalizers": changes} if changes else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters} if splitters else None,
    }


def marking_losses(spec: Spec, size: int) -> Spec:
    """Give a member with no unknown token one, with id `size`, so that it cannot drop text unseen.

    SmolLM2 has no token for the byte 0x04, for instance, and `tokenizers` just skips that byte.
    """
    if unknown_id(spec) is not None:
        return spec
    model, name = _holding_added_tokens(spec, set()), _unmatchable(size)
    if model["type"] == "Unigram":
        model.update(vocab=[*model["vocab"], [name, _lowest_score(model)]], unk_id=size)
    else:
        model.update(vocab={**model["vocab"], name: size}, unk_token=name)
    return {**spec, "model": model}


def _holding_added_tokens(spec: Spec, hidden: set[int]) -> Spec:
    """The model with an entry for each added token; `tokenizers` renumbers those that have none."""
    names = {
        t["id"]: _unmatchable(t["id"]) if t["id"] in hidden else t["content"] for t in spec["added_tokens"]
    }
    return with_entries(spec["model"], names)


def with_entries(model: Spec, names: dict[int, str]) -> Spec:
    """The model with each of these ids that it lacks. They must be in order."""
    if model["type"] == "Unigram":
        lowest = _lowest_score(model)
        extra = [[name, lowest] for index, name in names.items() if index >= len(model["vocab"])]
        return {**model, "vocab": model["vocab"] + extra}
    taken = set(model["vocab"].values())
    return {**model, "vocab": model["vocab"] | {name: i for i, name in names.items() if i not in taken}}


def _lowest_score(model: Spec) -> float:
    return min(score for _, score in model["vocab"])


def _unmatchable(index: int) -> str:
    return f"\U0010ffff \U0010fffe{index}\uffff"
