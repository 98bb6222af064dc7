"""The two datatrove steps: one reads a planned corpus, and one tokenizes any documents into Parquet."""

import json
import os
import pickle
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jinja2 import TemplateError

from ..composite import as_composite
from ..corpus.batching import batches
from ..corpus.chat import Chat
from ..corpus.formats import read_part
from ..corpus.names import renamed
from ..corpus.records import Columns, Damage, Part, Record
from ..corpus.sources import HUB_PREFIX, Location
from ..corpus.streams import Bookmark
from ..corpus.tsv import QuotingWarning
from ..runtime.members.sources import Source
from .output import atomic_write, task_file, write_json

try:
    from datatrove.data import Document
    from datatrove.pipeline.base import PipelineStep
except ImportError as error:
    raise ImportError("Tokenizing a corpus needs datatrove: pip install 'pick_best[datatrove]'.") from error

_BATCH_CHARACTERS, _BATCH_DOCUMENTS = 1 << 20, 1 << 14
_IS_CHAT = "pick_best_chat"
_SCHEMA = pa.schema({"id": pa.string(), "input_ids": pa.list_(pa.int32())})

# An executor copies the steps for each task, so anything that tasks share is kept in this module.
_tokenizers: dict[str, Any] = {}


@lru_cache(maxsize=1)
def _bookmark(process: int, inputs: str) -> Bookmark:
    """The arguments are the cache's key: an open file can be reused only by one process, for the same inputs."""
    return Bookmark()


def start_engines() -> None:
    """Start the members' engines. Call this before forking, so that the workers share the engines' memory."""
    for tokenizer in _tokenizers.values():
        tokenizer.composition.picker(None, tokenizer.split_special_tokens).start_engines()


def end_of_text(tokenizer: Any, eos: bool | str) -> int | None:
    if eos is False:
        return None
    token = tokenizer.eos_token if eos is True else eos
    if token is None:
        raise ValueError("This tokenizer has no end-of-text token; name one of its tokens with --eos-token.")
    token_id = tokenizer.convert_tokens_to_ids(token)
    if token_id is None or tokenizer.convert_ids_to_tokens(token_id) != token:
        raise ValueError(
            f"{token!r} is not a token of this tokenizer; it has {tokenizer.all_special_tokens[:9]}."
        )
    return token_id


class ReadPlan(PipelineStep):
    """Yields the documents of the task's parts, as `folder/plan.json` lists them."""

    type, name = "READER", "pick_best corpus"

    def __init__(
        self, folder: Path, columns: Columns, skip_damaged: bool, render: Callable[[Chat], str]
    ) -> None:
        super().__init__()
        self.folder, self.columns, self.skip_damaged, self.render = folder, columns, skip_damaged, render

    def run(self, data: object = None, rank: int = 0, world_size: int = 1) -> Iterator[Document]:
        plan = json.loads((self.folder / "plan.json").read_bytes())
        if world_size != len(plan["tasks"]):
            raise ValueError(f"This job has {len(plan['tasks'])} tasks; give the executor tasks=job.tasks.")
        write_json(task_file(self.folder, "workers", rank), os.getpid())
        bookmark = _bookmark(os.getpid(), str(plan["inputs"]))
        with (
            atomic_write(task_file(self.folder, "skipped", rank)) as partial,
            partial.open("w") as skipped,
            warnings.catch_warnings(record=True) as caught,  # Nobody sees what a worker prints.
        ):
            warnings.simplefilter("always", QuotingWarning)
            for part in (Part(*fields) for fields in plan["tasks"][rank]):
                name = plan["names"][part.source]
                prefix = f"{name}:{part.start + 1}" if name.startswith(HUB_PREFIX) else name
                for record in read_part(part, self.columns, bookmark):
                    record = self._rendered(record, part.source)
                    if not isinstance(record, Damage):
                        key = f"{prefix}:{record.number}" if record.id is None else record.id
                        yield Document(record.text, key, metadata={_IS_CHAT: bool(record.chat)})
                    elif self.skip_damaged:
                        print(json.dumps(renamed(record, part.source, name)._asdict()), file=skipped)
                    else:
                        raise ValueError(f"{record} To go on without it, pass --skip-damaged.")
        if notes := [str(warning.message) for warning in caught if warning.category is QuotingWarning]:
            write_json(task_file(self.folder, "notes", rank), notes)

    def _rendered(self, record: Record, source: str) -> Record:
        if isinstance(record, Damage) or not (record.chat and record.chat.messages):
            return record
        try:
            return record._replace(text=self.render(record.chat))
        except (TemplateError, TypeError) as error:
            cause = f"the chat template refuses this conversation ({error}). Repair or remove it."
            return Damage(source, f"record {record.number}", cause)


class TokenizeToParquet(PipelineStep):
    """A datatrove step that tokenizes documents and writes them to Parquet files.

    Put it at the end of a pipeline, after any of datatrove's readers and filters. Each task writes
    `folder/data/train-NNNNN.parquet`, with the columns `id` and `input_ids`. No manifest is written.

    Args:
        tokenizer: A composite or an ordinary tokenizer, as a Hub id, a folder or a loaded tokenizer.
        folder: The folder to write, which every worker must see.
        eos: True ends each document with the end-of-text token. A string names another token for that.
        add_special_tokens: Add the special tokens that the tokenizer normally adds, such as `<s>`.
    """

    type, name = "WRITER", "pick_best tokenize"

    def __init__(
        self,
        tokenizer: Source,
        folder: Location,
        *,
        eos: bool | str = False,
        add_special_tokens: bool = False,
    ) -> None:
        super().__init__()
        composite = as_composite(tokenizer)
        self.folder = Path(folder).absolute()
        self.eos_id = end_of_text(composite, eos)
        self.add_special_tokens = add_special_tokens
        self.fingerprint, self.chat_template = composite.fingerprint(), composite.chat_template
        with atomic_write(self.folder / "tokenizer.pickle") as partial:
            partial.write_bytes(pickle.dumps(composite))
        _tokenizers.clear()
        _tokenizers[self.fingerprint] = composite  # Forked workers inherit the tables that loading built.

    def run(self, data: Iterable[Document], rank: int = 0, world_size: int = 1) -> None:
        """Write the shard of one task. datatrove's executor calls this."""
        tokenizer = self._tokenizer()
        if (tokenizer.fingerprint(), tokenizer.chat_template) != (self.fingerprint, self.chat_template):
            raise ValueError(f"The tokenizer changed after the job in {self.folder} began; set it up again.")
        shard = self.folder / "data" / f"train-{rank:05d}.parquet"
        counts = Counter(documents=0, tokens=0, characters=0, empty=0)
        with (
            atomic_write(shard) as partial,
            pq.ParquetWriter(
                partial,
                _SCHEMA,
                compression="zstd",
                use_dictionary=False,
                write_statistics=False,
                write_page_checksum=True,
            ) as writer,
        ):
            for is_chat, documents in groupby(data, lambda document: bool(document.metadata.get(_IS_CHAT))):
                # A chat template writes its own special tokens.
                special = self.add_special_tokens and not is_chat
                for batch in batches(
                    _with_text(documents, counts),
                    _BATCH_CHARACTERS,
                    length=lambda document: len(document.text),
                    max_items=_BATCH_DOCUMENTS,
                ):
                    keys, texts = [str(item.id) for item in batch], [item.text for item in batch]
                    ids, offsets = tokenizer.encode_flat(texts, add_special_tokens=special)
                    if self.eos_id is not None:
                        ids, offsets = _append(self.eos_id, ids, offsets, once=special or is_chat)
                    writer.write_table(_table(keys, ids, offsets))
                    counts.update(documents=len(texts), tokens=len(ids), characters=sum(map(len, texts)))
        size = shard.stat().st_size
        if not counts["documents"]:
            shard.unlink()  # `datasets` cannot open a file without rows.
        write_json(
            task_file(self.folder, "counts", rank), {"file": f"data/{shard.name}", "bytes": size, **counts}
        )
        for label, value in counts.items():
            self.stat_update(label, value=value, unit="task")

    def render(self, chat: Chat) -> str:
        """Turn a conversation into text with the tokenizer's chat template."""
        if not self.chat_template:
            raise ValueError(
                "The corpus holds conversations, and the tokenizer has no chat template; use a chat "
                "model's tokenizer, or name a column of texts with --column."
            )
        return self._tokenizer().apply_chat_template(chat.messages, tools=chat.tools, tokenize=False)

    def _tokenizer(self) -> Any:
        if self.fingerprint not in _tokenizers:
            _tokenizers[self.fingerprint] = pickle.loads((self.folder / "tokenizer.pickle").read_bytes())
        return _tokenizers[self.fingerprint]


def _with_text(documents: Iterable[Document], counts: Counter[str]) -> Iterator[Document]:
    """Leave out the empty documents, and count them in `counts`."""
    for document in documents:
        if document.text:
            yield document
        else:
            counts["empty"] += 1


def _append(token: int, ids: np.ndarray, offsets: np.ndarray, once: bool) -> tuple[np.ndarray, np.ndarray]:
    """End each row with `token`. With `once`, a row that already ends with it stays as it is."""
    wanted = np.ones(len(offsets) - 1, bool)
    if once:
        filled = np.diff(offsets) > 0
        wanted[filled] = ids[offsets[1:][filled] - 1] != token
    return np.insert(ids, offsets[1:][wanted], token), offsets + np.concatenate([[0], wanted.cumsum()])


def _table(keys: list[str], ids: np.ndarray, offsets: np.ndarray) -> pa.Table:
    """Build the table from buffers, because `pa.array` imports pandas, which costs every worker a second."""

    def int32(values: Any) -> pa.Array:
        return pa.Array.from_buffers(pa.int32(), len(values), [None, pa.py_buffer(values.astype(np.int32))])

    encoded = [key.encode(errors="backslashreplace") for key in keys]
    ends = int32(np.cumsum([0, *map(len, encoded)])).buffers()[1]
    names = pa.StringArray.from_buffers(len(keys), ends, pa.py_buffer(b"".join(encoded)))
    return pa.Table.from_arrays([names, pa.ListArray.from_arrays(int32(offsets), int32(ids))], schema=_SCHEMA)
