"""Hidden working folders that last as long as their process, and a plain error for a full disk."""

import errno
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".pick_best-"
_WORKING_FOLDER = re.compile(rf"{re.escape(PREFIX)}(?:[a-z0-9_]{{8}}|lock-.*)")
_PAUSE = 0.05


@contextmanager
def held(folder: Path, patience: float = 2) -> Iterator[Path]:
    """Make `folder`, keep other processes from holding it, and remove it at the end.

    Raises BlockingIOError if another still holds it after `patience` seconds. The system ends a lock with
    the last process that has it, so a folder that nobody holds was left by one that was killed.
    """
    for _ in range(int(patience / _PAUSE)):
        with suppress(BlockingIOError, FileNotFoundError):
            handle, _ = _lock(folder)
            break
        time.sleep(_PAUSE)
    else:
        handle, _ = _lock(folder)
    try:
        yield folder
    finally:
        _remove(folder, handle)


def sweep(home: Path) -> None:
    """Remove the working folders that killed processes left in `home`."""
    for folder in filter(is_working_folder, home.glob(f"{PREFIX}*")):
        with suppress(OSError):
            handle, is_locked = _lock(folder)
            if is_locked:
                _remove(folder, handle)
            else:
                os.close(handle)


def is_working_folder(path: Path) -> bool:
    return bool(_WORKING_FOLDER.fullmatch(path.name)) and not (path.is_symlink() or path.is_file())


def _lock(folder: Path) -> tuple[int, bool]:
    """An open lock file, and whether it is locked: Windows and some network file systems have no `flock`."""
    with suppress(FileExistsError):  # `exist_ok` would raise this if its last holder removed it just then.
        folder.mkdir(parents=True)
    handle = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        import fcntl

        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(handle), os.stat(folder / "lock")):  # Its last holder removed it.
            raise BlockingIOError
    except (BlockingIOError, FileNotFoundError):
        os.close(handle)
        raise BlockingIOError(
            f"Another run is writing to {folder.parent}; wait for it, or choose another output."
        ) from None
    except (ImportError, OSError):
        return handle, False
    return handle, True


def _remove(folder: Path, handle: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.close(handle)
    with suppress(OSError):  # Windows and NFS keep a file until it is closed.
        if os.name == "nt":
            (folder / "lock").unlink()
        folder.rmdir()


class NoRoomError(OSError):
    pass


@contextmanager
def needing_room(folder: Path) -> Iterator[None]:
    """`tokenizers` and `safetensors` report a full disk as exceptions of their own, with the system's words."""
    try:
        yield
    except NoRoomError:
        raise
    except Exception as error:
        for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            if cause in str(error):
                raise NoRoomError(
                    f"There is no room to write {folder} ({cause}); make room on its disk and in the "
                    "temporary folder, and run this again."
                ) from error
        raise
