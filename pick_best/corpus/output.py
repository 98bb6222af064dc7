"""The output folder of `tokenize`: files that appear whole or not at all, and one writer at a time."""

import errno
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

FORMAT = "pick_best.tokenize/1"


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a hidden path that becomes `path` once all of it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        with partial.open("ab") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with whole(path) as partial:
        partial.write_text(json.dumps(value, indent=1) + "\n")


def task_file(folder: Path, kind: str, rank: int) -> Path:
    return folder / kind / f"{rank:05d}"


def read_manifest(output: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, ValueError):
        manifest = json.loads((output / "manifest.json").read_bytes())
        if isinstance(manifest, dict) and manifest.get("format") == FORMAT:
            return manifest
    return None


def is_whole(folder: Path, shard: dict[str, Any]) -> bool:
    path = folder / shard["file"]
    return not shard["documents"] or (path.exists() and path.stat().st_size == shard["bytes"])


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """Keep a second run out of `output`. The lock ends with the last process, however that ends."""
    import fcntl

    if blocker := next((path for path in (output, *output.parents) if path.is_file()), None):
        raise FileExistsError(f"{blocker} is a file; name a folder to write to.")
    new = not output.exists()
    output.mkdir(parents=True, exist_ok=True)
    handle = os.open(output, os.O_RDONLY)
    try:
        for _ in range(20):  # The workers of a run that was just killed take a moment to end.
            with suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.1)
        else:
            raise OSError(f"Another run is writing to {output}; wait for it, or choose another output.")
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(
                f"There is no room to write in {output} ({os.strerror(error.errno)}). "
                "Make room, and run the command again to resume."
            ) from error
        raise
    finally:
        os.close(handle)
        if new and not any(output.iterdir()):
            output.rmdir()
