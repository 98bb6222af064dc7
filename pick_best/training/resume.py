"""Save a checkpoint regularly, so that the same command can resume an interrupted run."""

import io
import pickle
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ..runtime.storage.folder import staged

_SECONDS_BETWEEN_SAVES = 60.0


def resume_file(output: Path) -> Path:
    output = output.resolve()
    return output.with_name(f"{output.name}.pick-best-resume")


class Checkpoint:
    """The checkpoint of the run that `fingerprint` identifies. If `path` is None, nothing is saved."""

    def __init__(self, path: Path | None, fingerprint: str) -> None:
        self._path, self._fingerprint, self._saved_at = path, fingerprint, time.monotonic()

    def load(self) -> dict[str, Any] | None:
        if self._path is None or not self._path.exists():
            return None
        try:
            saved = torch.load(self._path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError):
            saved = None
        if isinstance(saved, dict) and saved.get("fingerprint") == self._fingerprint:
            return saved["state"]
        warnings.warn(
            f"{self._path} is not a checkpoint of this model, corpus and budget, so training starts again.",
            stacklevel=2,
        )
        return None

    def save_if_due(self, state: Callable[[], dict[str, Any]]) -> None:
        if self._path is None or time.monotonic() - self._saved_at < _SECONDS_BETWEEN_SAVES:
            return
        try:
            with staged(self._path.parent) as stage:
                saved = io.BytesIO()  # If torch wrote the file, a full disk would be a RuntimeError.
                torch.save({"fingerprint": self._fingerprint, "state": state()}, saved)
                (stage / self._path.name).write_bytes(saved.getbuffer())
        except OSError as error:  # The output folder may still be writable, for example as a mounted volume.
            warnings.warn(
                f"Cannot save {self._path} ({error}); training continues, but cannot be resumed.",
                stacklevel=2,
            )
            self._path = None
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        if self._path is not None:
            self._path.unlink(missing_ok=True)
