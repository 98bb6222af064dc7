"""The results of `evaluate`, as a table and as JSON."""

import json
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path

FORMAT, VERSION = "pick_best.evaluation", 1
FILE_NAME = "evaluation.json"
"""The name of the results file in the folder of a trained model."""

# Each metric has a header, a number format, and a flag that shows its change from the first model.
_COLUMNS = {
    "tokens": ("Tokens", ",", True),
    "bits_per_byte": ("Bits per byte", ".3f", True),
    "characters_per_second": ("Characters per second", ",.0f", True),
    "similarity": ("Similarity", ".3f", False),
}


@dataclass(frozen=True)
class Row:
    """The scores of one model on one corpus. A metric that does not apply to the model is None."""

    corpus: str
    model: str
    texts: int
    bytes: int
    tokens: int
    bits_per_byte: float | None = None
    characters_per_second: float | None = None
    similarity: float | None = None
    """For an encoder, the mean cosine between its embeddings and the first model's."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, field.type):  # type: ignore[arg-type]
                raise TypeError(f"{field.name} cannot be {value!r:.40}")


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. Its rows are grouped by corpus, and each group starts with the first model."""

    device: str
    rows: list[Row]

    def headers(self) -> list[str]:
        return ["Corpus", "Model", *(_COLUMNS[metric][0] for metric in self._measured())]

    def cells(self) -> list[list[str]]:
        """Return the cells of the table as unescaped text. The first two columns hold names."""
        references = {row.corpus: row for row in reversed(self.rows)}
        return [
            [row.corpus, row.model, *(_cell(row, references[row.corpus], name) for name in self._measured())]
            for row in self.rows
        ]

    def to_json(self) -> str:
        """Return the results as JSON, which `push` can put on a model card."""
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        return json.dumps(document, ensure_ascii=False, indent=2) + "\n"

    @classmethod
    def load(cls, path: "str | os.PathLike[str]") -> "Evaluation":
        """Read a file that holds the output of `to_json`."""
        try:
            saved = json.loads(Path(path).read_bytes())
            if (saved["format"], saved["version"]) != (FORMAT, VERSION):
                raise ValueError(f"it is version {saved['version']!r:.20} of {saved['format']!r:.40}")
            return cls(str(saved["device"]), [Row(**row) for row in saved["rows"]])
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ValueError(
                f"{os.fspath(path)} is not an evaluation of version {VERSION} ({error}); write it again with "
                "`pick-best evaluate --json`."
            ) from error

    def _measured(self) -> list[str]:
        return [name for name in _COLUMNS if any(getattr(row, name) is not None for row in self.rows)]


def _cell(row: Row, reference: Row, metric: str) -> str:
    _, style, shows_change = _COLUMNS[metric]
    value, first = getattr(row, metric), getattr(reference, metric)
    if value is None:
        return ""
    change = f" ({value / first - 1:+.1%})" if shows_change and first and row is not reference else ""
    return format(value, style) + change
