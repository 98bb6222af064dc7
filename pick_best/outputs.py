"""Guard an output: only one run may write to it at a time, and it never replaces an input."""

import errno
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .corpus.reader import Corpus, locations_of
from .corpus.sources import Location, files_of
from .runtime.storage.files import CONFIG_FILE, TOKENIZER_FILES, found
from .runtime.storage.folder import MODEL_FILES
from .runtime.storage.locks import PREFIX, held, needing_room, sweep

# Glob patterns for the files that saving a tokenizer, or a model, may write or remove.
TOKENIZER = (
    CONFIG_FILE,
    *TOKENIZER_FILES,
    *("pick_best_*.py", "tokenization_as_saved.py", "normalizer.json", "entity_vocab.json"),
)
MODEL = (
    *TOKENIZER,
    *MODEL_FILES,
    "config.json",
    "*_config.json",
    "evaluation.json",
    "modules.json",
    "chat_template.json",
    "config_sentence_transformers.json",
    "README.md",
)


@contextmanager
def lock_output(output: Path, *, is_file: bool = False) -> Iterator[None]:
    """Keep a second run from writing `output` until the block ends.

    The lock is in the nearest folder that exists. Creating the output folder for it could hide an input:
    once there is a folder `gpt2`, that name no longer means the Hub id.
    """
    _refuse_link_loop(output)
    folder = output.parent if is_file else output
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise FileExistsError(f"{blocker} is a file; name a folder to write to.")
    name = f"{PREFIX}lock-{zlib.crc32(os.fsencode(output.resolve())):08x}"
    home, *above = (path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    with needing_room(output), ExitStack() as locks:
        sweep(home)
        try:
            # A run that began before `home` was made has its lock further up.
            for place in (*(path for path in above if (path / name).exists()), home):
                locks.enter_context(held(place / name))
        except BlockingIOError:
            raise BlockingIOError(
                f"Another run is writing to {output}; wait for it, or choose another output."
            ) from None
        except PermissionError:
            raise PermissionError(f"You may not write in {home}; choose another output.") from None
        yield


def protect_inputs(
    output: Location,
    writes: Iterable[str] = (),
    *,
    inputs: Iterable[object] = (),
    corpora: Iterable[Corpus | None] = (),
) -> None:
    """Raise an error if the output is an input, or holds an input whose name matches a pattern in `writes`.

    Inputs that are in memory or on the Hub are ignored. Files are compared by device and inode, so an input
    is also recognized through a link or another form of its path.
    """
    _refuse_link_loop(output)
    named = [Path(name) for name in inputs if isinstance(name, str | os.PathLike) and name]
    parts = [file for folder in named if os.path.isdir(folder) for file in found(folder, MODEL)]
    locations = [
        location for corpus in corpora if corpus is not None for location in locations_of(corpus) or ()
    ]
    at_risk = set(map(_identity, [Path(output), *found(Path(output), writes)])) - {None}
    for path in (*named, *parts, *(file for location in locations for file in map(Path, files_of(location)))):
        if _identity(path) in at_risk:
            raise ValueError(f"{path} is an input, which an output never replaces; choose another output.")


def _refuse_link_loop(output: Location) -> None:
    try:
        os.stat(output)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise OSError(
                f"{output} leads through a loop of symbolic links; remove the loop, or choose another output."
            ) from None


def _identity(path: Location) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None
