"""What `evaluate` measured, as a table and as JSON."""

import json
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path

FORMAT, VERSION = "pick_best.evaluation", 1
FILE_NAME = "evaluation.json"
"""Its name in the folder of a trained model."""

# For each figure: its header, its format, and whether its change from the first model is shown.
_COLUMNS = {
    "tokens": ("Tokens", ",", True),
    "bits_per_byte": ("Bits per byte", ".3f", True),
    "characters_per_second": ("Characters a second", ",.0f", True),
    "similarity": ("Similarity", ".3f", False),
}


@dataclass(frozen=True)
class Row:
    """One model on the excerpts of one corpus. A figure that does not apply to the model is None."""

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
    """The rows are grouped by corpus, and the first model of each group is its reference."""

    device: str
    rows: list[Row]

    def headers(self) -> list[str]:
        return ["Corpus", "Model", *(_COLUMNS[figure][0] for figure in self._figures())]

    def cells(self) -> list[list[str]]:
        """The table as text that is not escaped. The first two columns hold names."""
        references = {row.corpus: row for row in reversed(self.rows)}
        return [
            [row.corpus, row.model, *(_cell(row, references[row.corpus], name) for name in self._figures())]
            for row in self.rows
        ]

    def to_json(self) -> str:
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        return json.dumps(document, ensure_ascii=False, indent=2) + "\n"

    @classmethod
    def load(cls, path: "str | os.PathLike[str]") -> "Evaluation":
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

    def _figures(self) -> list[str]:
        return [name for name in _COLUMNS if any(getattr(row, name) is not None for row in self.rows)]


def _cell(row: Row, reference: Row, figure: str) -> str:
    _, style, shows_change = _COLUMNS[figure]
    value, first = getattr(row, figure), getattr(reference, figure)
    if value is None:
        return ""
    change = f" ({value / first - 1:+.1%})" if shows_change and first and row is not reference else ""
    return format(value, style) + change
