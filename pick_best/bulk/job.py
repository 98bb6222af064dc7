"""Tokenize a corpus of any size into Parquet shards, and resume after any interruption.

Until the last task is done, everything stays in a hidden folder. So nobody can open a part of the corpus
and mistake it for all of it.
"""

import hashlib
import json
import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..composite import as_composite
from ..corpus.names import short_names
from ..corpus.reader import Corpus, locations_of
from ..corpus.records import Columns, Damage
from ..corpus.sources import HUB_PREFIX, Location, find_sources
from ..outputs import lock_output, protect_inputs
from ..runtime.members.sources import Source
from ..runtime.storage.locks import is_working_folder
from .local import cores, run_locally
from .output import FORMAT, atomic_write, is_complete, read_manifest, task_file, write_json
from .plan import plan_tasks, version_of
from .steps import ReadPlan, TokenizeToParquet, end_of_text

_RESULTS = ("data", "skipped.jsonl", "manifest.json")
_DIFFERENCE_NAMES = {
    "tokenizer_sha256": "another tokenizer",
    "chat_template_sha256": "another chat template",
    "inputs": "other inputs",
    "options": "other options",
}


@dataclass(frozen=True)
class Options:
    column: str | None = None
    id_column: str | None = None
    eos: bool | str = False  # True is the tokenizer's own end-of-text token.
    add_special_tokens: bool = False
    skip_damaged: bool = False
    shard_size: int | None = None  # Bytes of input, as stored.
    force: bool = False


def tokenize_corpus(
    tokenizer: Source,
    corpus: Corpus,
    output: Location,
    *,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Tokenize a corpus into Parquet shards of token ids, on all cores.

    The shards are `output/data/*.parquet`, with the columns `id` and `input_ids`. If the run is interrupted,
    the same call resumes it. This needs the `datatrove` extra.

    Args:
        tokenizer: A composite or an ordinary tokenizer, as a Hub id, a folder or a loaded tokenizer.
        corpus: Files, folders, glob patterns or Hub datasets. Texts in memory are not accepted.
        output: The folder to write.
        workers: How many processes to run. The default is one for each core.
        progress: A function to call with the number of finished shards and the number of all shards.
        column: The column that holds the text or the conversation. The default is `text`.
        id_column: The column that holds each document's id. The default is `id`. A document without an
            id gets `FILE:LINE`.
        eos: True ends each document with the end-of-text token. A string names another token for that.
        add_special_tokens: Add the special tokens that the tokenizer normally adds, such as `<s>`.
        skip_damaged: Skip the records and files that cannot be read, and list them in `skipped.jsonl`.
        shard_size: How many bytes of the input files go into each shard. The default is 1/64 of the
            corpus, from 4 to 128 MB.
        force: Start again. An earlier result stays until the new one is complete.

    Returns:
        The content of `output/manifest.json`: the counts of `documents` and `tokens`, the inputs, the
        options and the `shards`.
    """
    if workers is not None and workers < 1:
        raise ValueError(f"workers is {workers}; pass 1 or more.")
    with lock_output(Path(output)):
        job = TokenizeJob(tokenizer, corpus, output, **options)
        report = progress or (lambda done, total: None)

        def watch() -> list[int]:
            done = set(job.finished())
            report(len(done), job.tasks)
            started = (job.work / "workers").glob("[0-9]*")
            return [int(path.read_text()) for path in started if int(path.name) not in done]

        if job.remaining:
            count = min(workers or cores(), job.remaining)
            run_locally({**job.executor_arguments, "workers": count}, watch)
        report(job.tasks, job.tasks)
        return job.finish()


class TokenizeJob:
    """The work of `tokenize_corpus`, as a job for any datatrove executor, such as Ray's or Slurm's.

    Creating the job plans its tasks, or resumes an interrupted job in `output`. If `remaining` is not zero,
    run an executor with `**job.executor_arguments`. Then call `finish`.

    Args:
        tokenizer: A composite or an ordinary tokenizer, as a Hub id, a folder or a loaded tokenizer.
        corpus: Files, folders, glob patterns or Hub datasets. Every node must see them at the same paths.
        output: The folder to write, which every node must see too.
        options: The options of `tokenize_corpus`, except `workers` and `progress`.
    """

    def __init__(self, tokenizer: Source, corpus: Corpus, output: Location, **options: Any) -> None:
        self.options = chosen = Options(**options)
        if chosen.shard_size is not None and chosen.shard_size < 1:
            raise ValueError(f"The shard size is {chosen.shard_size} bytes; pass a positive one.")
        self.output = Path(output).absolute()
        self.work = self.output / ".unfinished"
        protect_inputs(output, inputs=[tokenizer])
        self._names = short_names(_sources(corpus, self.output))
        inputs = self._inputs()
        composite = as_composite(tokenizer)
        self._identity = {
            "tokenizer_sha256": composite.fingerprint(),
            "chat_template_sha256": hashlib.sha256(json.dumps(composite.chat_template).encode()).hexdigest(),
            "inputs": inputs,
            "options": {
                "column": chosen.column or "text",
                "id_column": chosen.id_column,
                "eos_token_id": end_of_text(composite, chosen.eos),
                "add_special_tokens": chosen.add_special_tokens,
                "shard_size": chosen.shard_size,
            },
        }
        self._vocab_size = len(composite)
        interrupted = (self.work / "plan.json").exists() and bool(self.finished()) and not chosen.force
        self._manifest = None if interrupted else self._earlier_result()
        self.tasks = 0 if self._manifest else self._resume() if interrupted else self._start()
        self.pipeline: list[Any] = []
        if not self._manifest:
            writer = TokenizeToParquet(
                composite, self.work, eos=chosen.eos, add_special_tokens=chosen.add_special_tokens
            )
            columns = Columns(chosen.column, chosen.id_column)
            self.pipeline = [ReadPlan(self.work, columns, chosen.skip_damaged, writer.render), writer]

    @property
    def executor_arguments(self) -> dict[str, Any]:
        """The keyword arguments for a datatrove executor."""
        return {"pipeline": self.pipeline, "tasks": self.tasks, "logging_dir": str(self.work)}

    @property
    def remaining(self) -> int:
        """The number of tasks that are not done yet."""
        return 0 if self._manifest else self.tasks - len(self.finished())

    def finished(self) -> list[int]:
        """Return the numbers of the tasks that datatrove has marked as complete."""
        return sorted(int(path.name) for path in (self.work / "completions").glob("[0-9]*"))

    def finish(self) -> dict[str, Any]:
        """Move the shards to `output/data`, and write and return the manifest. All tasks must be done."""
        if self._manifest is None:
            if self.remaining:
                raise ValueError(
                    f"{self.remaining} of {self.tasks} tasks are not done; their logs are in "
                    f"{self.work / 'logs'}. Run the job again to resume it."
                )
            if self._inputs() != self._identity["inputs"]:
                raise ValueError("The corpus changed while it was read; pass --force to start over.")
            self._manifest = self._publish(self._summarize())
            files = self.work.glob("notes/[0-9]*")
            for note in sorted({note for file in files for note in json.loads(file.read_bytes())}):
                warnings.warn(note, stacklevel=2)
        shutil.rmtree(self.work, ignore_errors=True)
        return self._manifest

    def _inputs(self) -> list[dict[str, Any]]:
        return [{"name": name, **version_of(source)} for source, name in self._names.items()]

    def _difference(self, earlier: dict[str, Any]) -> str:
        recorded = self._identity | earlier  # Manifests of release 0.1 do not record the chat template.
        return " and ".join(
            words for key, words in _DIFFERENCE_NAMES.items() if recorded[key] != self._identity[key]
        )

    def _earlier_result(self) -> dict[str, Any] | None:
        """Return the manifest if the same job is already finished. Raise an error if the output holds anything else."""
        manifest = self._replaceable()
        present = [
            path for path in self.output.glob("*") if path != self.work and not is_working_folder(path)
        ]
        if self.options.force or not present:
            return None
        reason = "already exists"
        if manifest and (difference := self._difference(manifest)):
            reason = f"was made with {difference}"
        elif manifest and not all(is_complete(self.output, shard) for shard in manifest["shards"]):
            reason = "has lost a shard, or part of one"
        elif manifest and manifest["skipped"] and not self.options.skip_damaged:
            reason = "was made with --skip-damaged"
        elif manifest:
            return manifest
        raise FileExistsError(
            f"{self.output} {reason}; pass --force to write over it, or choose another name."
        )

    def _replaceable(self) -> dict[str, Any] | None:
        """Return the output's manifest, if any. Even --force must not replace a `data` folder that the user made."""
        manifest = read_manifest(self.output)
        for path in (self.output / name for name in _RESULTS):
            if manifest is None and path.exists():
                raise FileExistsError(
                    f"{path} was not written by `tokenize`; move it, or choose another output."
                )
        return manifest

    def _start(self) -> int:
        tasks = plan_tasks(list(self._names), self.options.shard_size)
        (self.work / "plan.json").unlink(missing_ok=True)
        if self.work.exists():
            shutil.rmtree(self.work)
        write_json(self.work / "plan.json", {**self._identity, "names": self._names, "tasks": tasks})
        return len(tasks)

    def _resume(self) -> int:
        plan = json.loads((self.work / "plan.json").read_bytes())
        if difference := self._difference(plan) or (plan["names"] != self._names and "other inputs"):
            raise ValueError(
                f"{self.output} was started with {difference}, so it cannot be resumed. "
                "Run it as it was started, or pass --force to start over."
            )
        for path in [*self.work.glob("workers/*"), *self.work.glob("*/.*.partial")]:
            path.unlink(missing_ok=True)
        finished = self.finished()
        # The shards have left the hidden folder if the job was stopped after the move and before the manifest.
        moved = len(finished) == len(plan["tasks"]) and not (self.work / "data").exists()
        for rank in finished:
            if not is_complete(self.output if moved else self.work, self._counts(rank)):
                task_file(self.work, "completions", rank).unlink()
        return len(plan["tasks"])

    def _counts(self, rank: int) -> dict[str, Any]:
        return json.loads(task_file(self.work, "counts", rank).read_bytes())

    def _skipped(self) -> Iterator[str]:
        previous = None
        for rank in range(self.tasks):
            with task_file(self.work, "skipped", rank).open() as lines:
                for line in lines:
                    if line != previous:  # If a compressed file is truncated, every later part reports it.
                        yield line
                    previous = line

    def _summarize(self) -> dict[str, Any]:
        counts = [self._counts(rank) for rank in range(self.tasks)]
        totals = {
            key: sum(task[key] for task in counts) for key in ("documents", "tokens", "characters", "empty")
        }
        first = next((Damage(**json.loads(line)) for line in self._skipped()), None)
        if first and not self.options.skip_damaged:
            raise ValueError(f"{first} To go on without it, pass --skip-damaged.")
        if not totals["documents"]:
            shutil.rmtree(self.work)
            with suppress(OSError):  # The folder is removed only if it is empty.
                self.output.rmdir()
            raise ValueError(f"The corpus holds no text. {first or 'Check the files and --column.'}")
        shards = [
            {key: task[key] for key in ("file", "bytes", "documents", "tokens")}
            for task in counts
            if task["documents"]
        ]
        summary = {**totals, "skipped": sum(1 for _ in self._skipped()), "vocab_size": self._vocab_size}
        return {"format": FORMAT, **summary, **self._identity, "shards": shards}

    def _publish(self, manifest: dict[str, Any]) -> dict[str, Any]:
        """Move the results into the output. Each step can be repeated, so the job can resume after any of them."""
        if (self.work / "data").exists():
            for path in self.work.glob("data/.*.partial"):
                path.unlink()
            self._replaceable()
            for name in _RESULTS:
                with suppress(FileNotFoundError):
                    (self.output / name).rename(self.work / f"replaced-{name}")
            (self.work / "data").rename(self.output / "data")
        if manifest["skipped"]:
            with atomic_write(self.output / "skipped.jsonl") as partial, partial.open("w") as file:
                file.writelines(self._skipped())
        write_json(self.output / "manifest.json", manifest)
        (self.work / "plan.json").unlink()
        return manifest


def _sources(corpus: Corpus, output: Path) -> list[str]:
    if not (locations := locations_of(corpus)):
        raise ValueError("Name the corpus's files or Hub dataset. For texts in memory, use tok.encode_flat.")
    sources = [
        name if name.startswith(HUB_PREFIX) else os.path.abspath(name) for name in find_sources(locations)
    ]
    for source in sources:
        if any(Path(source).resolve().is_relative_to(output.resolve() / name) for name in _RESULTS):
            raise ValueError(f"{source} is both read and written; choose an output outside the corpus.")
    return sources
