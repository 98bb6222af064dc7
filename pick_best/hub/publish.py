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
from ..report.comparison import Comparison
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
    """The URL of the commit or of the pull request. It is None after a dry run."""
    commit: str | None
    files: dict[str, int]
    """The size in bytes of each file in the commit."""
    removed: list[str]
    left_out: list[str]
    card: str
    """The model card. It is here even if it was not uploaded, because there was a README already."""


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
    """Upload a tokenizer, and any model in its folder, to the Hugging Face Hub in one commit.

    First it checks that the files load with the same ids in a new process, and that they hold no access
    token and no local path. A model card is added, unless there is a README already.

    Args:
        source: A composite or an ordinary tokenizer, as a folder, a loaded tokenizer or a Hub id.
        repo_id: The repo, as `OWNER/NAME`. It is created if it does not exist.
        comparison: A result of `compare`, or its JSON file, to put on the model card.
        evaluation: A result of `evaluate`, or its JSON file, to put on the model card.
        tags: More tags for the model card.
        dry_run: Run the checks and list the files, but upload nothing.
        private: Create the repo as private. If it exists and is public, raise an error.
        revision: The branch to commit to, which is created if needed, or `refs/pr/N`.
        create_pr: Open a pull request instead of committing to the branch.
        token: The access token. The default is that of `HF_TOKEN` or of `hf auth login`.
        commit_message: The first line of the commit's message.
        commit_description: The rest of the commit's message.

    Returns:
        An object with the `repo_id`, the commit's `url` and id (`commit`), the uploaded `files` with their
        sizes, the files `removed` from the repo, the files `left_out` of the upload, and the text of the `card`.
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

        # The config of a model that is already in the repo also affects how the tokenizer loads.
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
                "There is a README already, so the results are not published; "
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
