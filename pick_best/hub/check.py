"""Before the upload, load the files in a new process without this package, and compare the ids."""

import copy
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerFast

from ..runtime.members.sources import is_composite
from . import probe
from .contents import MODEL_CONFIG

_TEXTS = [
    "Hello, world! It's 12345.67 o'clock.",
    "  def main():\n\treturn  1\r\n\n",
    "Déjà vu, cafe\u0301, ĲSSEL, ﬁn, Привет",
    "नमस्ते दुनिया। வணக்கம் สวัสดี مَرْحَبًا 你好，世界 😀",
]
_TIMEOUT = 600


def check_loading(
    tokenizer: PreTrainedTokenizerFast, files: Mapping[str, Path | bytes], model: dict[str, Any] | None
) -> None:
    """Raise an error if the files load with other ids. `model` is the config.json that will be next to them."""
    composite, texts = is_composite(tokenizer), _texts(tokenizer)
    # Encoding would reset an ordinary tokenizer's padding and truncation.
    expected = probe.observe(tokenizer if composite else copy.deepcopy(tokenizer), texts)
    with tempfile.TemporaryDirectory(prefix="pick_best-") as scratch:
        folder = Path(scratch, "repo")
        for name, content in files.items():
            if isinstance(content, bytes):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        if model is not None:  # Without its `auto_map`, the model's own code cannot run.
            (folder / MODEL_CONFIG).write_text(
                json.dumps({k: v for k, v in model.items() if k != "auto_map"})
            )
        options = {"trust_remote_code": True} if composite else {}
        found = _run({"folder": str(folder), "options": options, "texts": texts}, scratch)
    for what, value in expected.items():
        if found[what] != value:
            raise ValueError(
                f"Loaded in a new process, the tokenizer has other {what}, so nothing was pushed; save it "
                "again, and check that it loads correctly next to the model's config.json."
            )


def _texts(tokenizer: PreTrainedTokenizerFast) -> list[str]:
    """Make test texts from tokens all over the vocabulary, so that every member of a composite is used."""
    size = len(tokenizer)
    spread = range(size - 1, -1, -max(size // 1000, 1))
    decoded = [tokenizer.decode(list(spread[start : start + 10])) for start in range(0, len(spread), 10)]
    return [*_TEXTS, " a ".join(tokenizer.all_special_tokens), *decoded]


def _run(job: dict[str, Any], scratch: str) -> Any:
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_MODULES_CACHE": os.path.join(scratch, "modules")}
    environment.pop("HF_TOKEN", None)
    fix = "so nothing was pushed; save the tokenizer again."
    try:
        done = subprocess.run(
            [sys.executable, probe.__file__],
            input=json.dumps(job),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=scratch,
            env=environment,
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"The files did not load in a new process within {_TIMEOUT} s, {fix}") from None
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise ValueError(f"The files do not load in a new process ({cause:.300}), {fix}")
    return json.loads(done.stdout.splitlines()[-1])


def warn_of_missing_rows(tokenizer: PreTrainedTokenizerFast, model: dict[str, Any] | None) -> None:
    """This is only a warning, because some models keep the embeddings of further ids in a separate table."""
    rows = model and (model.get("text_config") or model).get("vocab_size")
    if isinstance(rows, int) and rows < len(tokenizer):
        warnings.warn(
            f"The model's config.json has {rows:,} embedding rows and the tokenizer has "
            f"{len(tokenizer):,} ids; adapt the model to it with `pick-best adapt`.",
            stacklevel=3,
        )
