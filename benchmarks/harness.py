"""What the benchmarks share: the data folder, and timing rivals in turn."""

import gc
import gzip
import json
import os
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def data(*parts: str) -> Path:
    """A path in the data folder, which docs/benchmarks.md describes."""
    if "PICK_BEST_DATA" not in os.environ:
        raise SystemExit("Set PICK_BEST_DATA to the benchmark data folder; docs/benchmarks.md describes it.")
    return Path(os.environ["PICK_BEST_DATA"], *parts)


def documents(split: str, language: str) -> list[str]:
    with gzip.open(data(split, f"{language}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    gc.collect()
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def speedup(ours: Callable[[Any], Any], peer: Callable[[Any], Any], inputs: Iterable[Any]) -> float:
    """The median of peer time over our time. Each sees each input once, and they take turns to go first."""
    ratios = []
    for turn, item in enumerate(inputs):
        times = {work: seconds(work, item) for work in ((ours, peer) if turn % 2 else (peer, ours))}
        ratios.append(times[peer] / times[ours])
    return statistics.median(ratios)
