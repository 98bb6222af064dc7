"""The output folder of `tokenize`: a file appears there only when it is complete."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

FORMAT = "pick_best.tokenize/1"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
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
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(value, indent=1) + "\n")


def task_file(folder: Path, kind: str, rank: int) -> Path:
    return folder / kind / f"{rank:05d}"


def read_manifest(output: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, ValueError):
        manifest = json.loads((output / "manifest.json").read_bytes())
        if isinstance(manifest, dict) and manifest.get("format") == FORMAT:
            return manifest
    return None


def is_complete(folder: Path, shard: dict[str, Any]) -> bool:
    path = folder / shard["file"]
    return not shard["documents"] or (path.exists() and path.stat().st_size == shard["bytes"])
