"""One run at a time on an output."""

import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .runtime.storage.locks import PREFIX, held, needing_room, sweep


@contextmanager
def claimed(output: Path, *, is_file: bool = False) -> Iterator[None]:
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
