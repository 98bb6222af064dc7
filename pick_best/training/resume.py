"""Save a run now and then, so that the same command goes on from there."""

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


class Saver:
    """`fingerprint` tells runs apart. With no `path`, nothing is saved."""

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
            f"{self._path} is not from this model, corpus and budget; training starts anew.", stacklevel=2
        )
        return None

    def save_if_due(self, state: Callable[[], dict[str, Any]]) -> None:
        if self._path is not None and time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES:
            # Through a Python file, a full disk is an OSError.
            with staged(self._path.parent) as stage, open(stage / self._path.name, "wb") as file:
                torch.save({"fingerprint": self._fingerprint, "state": state()}, file)
            self._saved_at = time.monotonic()

    def discard(self) -> None:
        if self._path is not None:
            self._path.unlink(missing_ok=True)
