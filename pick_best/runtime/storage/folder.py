"""Write a folder so that no interruption leaves a tokenizer that loads with wrong ids."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .files import CONFIG_FILE, WEIGHT_FILES, found, mixed_in, saved_files
from .locks import PREFIX, held, needing_room, sweep

MODEL_FILES = (*WEIGHT_FILES, "generation_config.json")


@contextmanager
def staged(directory: "str | os.PathLike[str]", *, replaces: Sequence[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose files move into `directory` when the block succeeds.

    A new tokenizer replaces the whole of an older one. If a model was saved there, its files that match
    the patterns in `replaces` go too. All other files stay.
    """
    target = Path(os.path.realpath(directory))
    if target.exists() and not target.is_dir():
        raise ValueError(f"{os.fspath(directory)!r} is a file; name a folder to write to.")
    # The nearest existing folder is on the target's file system, so that the moves are renames.
    home = next(folder for folder in (target, *target.parents) if folder.exists())
    for folder in {home, target.parent}:
        sweep(folder)
    with needing_room(Path(directory)), held(home / f"{PREFIX}{os.urandom(4).hex()}") as scratch:
        stage = scratch / "new"
        stage.mkdir()
        yield stage
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # Another process has just made it.
                stage.rename(target)
                return
        # Several processes of one training run may save at once, so they take turns.
        with held(target / f"{PREFIX}lock-saving", patience=120):
            written = {target / path.relative_to(stage) for path in stage.rglob("*") if path.is_file()}
            stale = _stale(stage, target, written, replaces)
            try:
                _install(stage, target, written, stale)
            except KeyboardInterrupt:
                _install(stage, target, written, stale)  # Only renames are left, so finish them.
                raise


def _stale(stage: Path, target: Path, written: set[Path], replaces: Sequence[str]) -> set[Path]:
    if folder := next(filter(Path.is_dir, written), None):
        raise IsADirectoryError(f"{folder} is a folder, where a file must go; move it, or write elsewhere.")
    stale = found(target, replaces) if (target / "config.json").exists() else set()
    if (stage / CONFIG_FILE).exists():
        stale |= saved_files(target)
        if strays := mixed_in(target, stage / CONFIG_FILE) - stale - written:
            raise FileExistsError(
                f"{min(strays)} belongs to no tokenizer there, and would be loaded as a part of the new one; "
                "move it, or write to another folder."
            )
    return stale - written


def _install(stage: Path, target: Path, written: set[Path], stale: set[Path]) -> None:
    config = target / CONFIG_FILE
    if (stage / CONFIG_FILE).exists():
        # Until the last rename the config is not JSON, so a half-replaced tokenizer cannot load.
        notice = stage.with_name("notice")
        notice.write_text("Saving this tokenizer was interrupted. Save it again.\n")
        notice.replace(config)
    for path in stale:
        path.unlink(missing_ok=True)
    for path in sorted(written, key=lambda path: path == config):
        if (source := stage / path.relative_to(target)).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, path)
