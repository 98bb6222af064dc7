"""`push`: gather the files, check them, and send them in one commit."""

import os
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..evaluation.results import Evaluation
from ..model_files import read_config
from ..report.results import Comparison
from ..runtime.members.sources import Source, is_composite, load_tokenizer
from ..runtime.storage.folder import CONFIG_FILE
from .card import render_card
from .check import check_loading, warn_of_missing_rows
from .contents import MODEL_CONFIG, README, choose_files, stale_files
from .metadata import check_base_model, listed, split_card
from .privacy import cleaned
from .remote import Remote


@dataclass(frozen=True)
class Pushed:
    repo_id: str
    url: str | None
    """Of the commit or the pull request; None after a dry run."""
    commit: str | None
    files: dict[str, int]
    """The size of each file of the commit."""
    removed: list[str]
    left_out: list[str]
    card: str
    """Rendered even if `files` lacks it because there is a README already."""


def push(
    source: Source,
    repo_id: str,
    *,
    comparison: Comparison | str | os.PathLike[str] | None = None,
    evaluation: Evaluation | str | os.PathLike[str] | None = None,
    tags: Sequence[str] | str | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Pushed:
    """Publish a tokenizer, with the model saved beside it and a card, in one commit.

    >>> push("./composite", "me/composite", private=True).url

    Args:
        source: A folder, a loaded tokenizer or a Hub id; composite or ordinary.
        comparison: A result of `compare`, or its JSON file, whose figures go on the card.
        evaluation: The same for `evaluate`.
        dry_run: Check everything and write nothing.
        options: `private`, `revision`, `create_pr`, `token`, `commit_message` and `commit_description`,
            as in `huggingface_hub`.
    """
    remote = Remote(repo_id, **options)
    if comparison is not None and not isinstance(comparison, Comparison):
        comparison = Comparison.load(comparison)
    if evaluation is not None and not isinstance(evaluation, Evaluation):
        evaluation = Evaluation.load(evaluation)
    is_folder = isinstance(source, str | os.PathLike) and os.path.isdir(source)
    if is_folder and not any(
        Path(source, name).is_file() for name in (CONFIG_FILE, MODEL_CONFIG, "tokenizer.json")
    ):
        raise ValueError(f"{os.fspath(source)!r} holds no tokenizer; name the folder that one was saved to.")
    if not dry_run:
        remote.require_token()
    tokenizer = load_tokenizer(source)

    with tempfile.TemporaryDirectory(prefix="pick_best-") as scratch:
        state = remote.preview(Path(scratch)) if dry_run else remote.inspect(Path(scratch))
        saved = Path(scratch, "saved")
        if is_composite(tokenizer) or not is_folder:
            tokenizer.save_pretrained(saved)
        folder = Path(source) if is_folder else saved
        files, left_out = choose_files(folder, saved if is_composite(tokenizer) else None)
        if README in state.files and README in files:
            del files[README]
            left_out.append(README)

        # A model that is in the repo already has a say in how the tokenizer loads.
        model = read_config(folder / MODEL_CONFIG) if MODEL_CONFIG in files else state.model
        metadata, text = split_card((folder / README).read_bytes()) if README in files else ({}, "")
        own_tags = [*listed(metadata.get("tags")), *([tags] if isinstance(tags, str) else tags or ())]
        card = render_card(tokenizer, remote, model, metadata | {"tags": own_tags}, comparison, evaluation)
        # A README without text, such as `adapt` writes to carry a licence, only adds to the card's metadata.
        if README not in state.files and not text.strip():
            files[README] = card.encode()
            metadata, _ = split_card(card.encode())
        elif comparison is not None or evaluation is not None:
            warnings.warn(
                "There is a README already, so the figures are not published; "
                "`pick-best push --dry-run --show-card` prints a card to copy them from.",
                stacklevel=2,
            )
        check_base_model(metadata)
        files = {name: cleaned(name, content, remote.secret) for name, content in files.items()}
        remote.check_metadata(metadata)
        check_loading(tokenizer, files, model)
        warn_of_missing_rows(tokenizer, model)

        sizes = {
            name: len(c) if isinstance(c, bytes) else c.stat().st_size for name, c in sorted(files.items())
        }
        removed = stale_files(state.files, files.keys())
        url, commit = (None, None) if dry_run else remote.commit(state, files, removed)
    return Pushed(remote.repo_id, url, commit, sizes, removed, sorted(left_out), card)
