"""An output takes one run at a time, and never replaces an input."""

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

# The names that saving a tokenizer or a model may write or remove.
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

    The lock lies in the nearest folder that exists. Making the output for it could hide an input: with a
    new folder `gpt2`, that name would no longer be a Hub id.
    """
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
    """Refuse an output that is an input, or that holds one under a name in `writes`.

    What is in memory or on the Hub is passed over. Files are told apart as the system does it, so a link
    or another spelling hides nothing.
    """
    named = [Path(name) for name in inputs if isinstance(name, str | os.PathLike) and name]
    parts = [file for folder in named if os.path.isdir(folder) for file in found(folder, MODEL)]
    locations = [
        location for corpus in corpora if corpus is not None for location in locations_of(corpus) or ()
    ]
    at_risk = set(map(_identity, [Path(output), *found(Path(output), writes)])) - {None}
    for path in (*named, *parts, *(file for location in locations for file in map(Path, files_of(location)))):
        if _identity(path) in at_risk:
            raise ValueError(f"{path} is an input, which an output never replaces; choose another output.")


def _identity(path: Location) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None
