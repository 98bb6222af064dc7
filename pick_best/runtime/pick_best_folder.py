"""Write a folder so that no interruption leaves a tokenizer that loads with wrong ids."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CONFIG_FILE = "tokenizer_config.json"

# Left beside a new tokenizer, any of these could be loaded in its place or mixed into it.
TOKENIZER_FILES = (
    "added_tokens.json",
    "additional_chat_templates/*.jinja",
    "chat_template.jinja",
    "merges.txt",
    "pick_best_members.jsonl.gz",
    "sentencepiece.bpe.model",
    "special_tokens_map.json",
    "spiece.model",
    "spm.model",
    "tekken.json",
    "tiktoken.model",
    "tokenizer.json",
    "tokenizer.model",
    "vocab.json",
    "vocab.txt",
)


def tokenizer_files(directory: Path) -> list[Path]:
    """The files of `directory`, other than the config and source code, that belong to a tokenizer."""
    return [path for pattern in TOKENIZER_FILES for path in directory.glob(pattern)]


@contextmanager
def staged(directory: "str | os.PathLike[str]") -> Iterator[Path]:
    """Yield an empty folder whose files move into `directory` when the block succeeds.

    A new tokenizer replaces the whole of an older one. Other files, such as a model's weights, stay.
    """
    target = Path(directory).resolve()
    if target.exists() and not target.is_dir():
        raise ValueError(f"{os.fspath(directory)!r} is a file; name a folder to write to.")
    # The nearest existing folder is on the target's file system, so that the moves are renames.
    home = next(folder for folder in (target, *target.parents) if folder.exists())
    with tempfile.TemporaryDirectory(prefix=".pick_best-", dir=home) as scratch:
        stage = Path(scratch, "new")
        stage.mkdir()
        yield stage
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            stage.rename(target)
            return
        written = {target / path.relative_to(stage) for path in stage.rglob("*") if path.is_file()}
        try:
            _install(stage, target, written)
        except KeyboardInterrupt:
            _install(stage, target, written)  # Only renames are left, so finish them.
            raise


def _install(stage: Path, target: Path, written: set[Path]) -> None:
    config = target / CONFIG_FILE
    if (stage / CONFIG_FILE).exists():
        # Until the last rename the config is not JSON, so a half-replaced tokenizer cannot load.
        notice = stage.with_name("notice")
        notice.write_text("Saving this tokenizer was interrupted. Save it again.\n")
        notice.replace(config)
        for stale in set(tokenizer_files(target)) - written:
            stale.unlink()
    for path in sorted(written, key=lambda path: path == config):
        if (source := stage / path.relative_to(target)).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, path)
