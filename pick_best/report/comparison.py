"""What `compare` returns: the measurements, with the methods that save and load them."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .page import render_frame, render_page
from .results import CorpusCosts, Cost, Measurements, MemberCost, Overlap
from .tables import all_tables

FORMAT = 2


class Comparison(Measurements):
    """The result of `compare`. A notebook shows it as the HTML page."""

    def to_dict(self) -> dict[str, Any]:
        """Return the content of the JSON file as plain Python values."""
        corpora = [asdict(corpus) for corpus in self.corpora]
        rest = {"total": asdict(self.total), "overlap": asdict(self.overlap)}
        return {"format": FORMAT, "corpora": corpora, **rest}

    def to_json(self) -> str:
        """Return the results as JSON text, without the sample sentences."""
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def to_html(self) -> str:
        """Return a self-contained HTML page, with no script in it."""
        return render_page(self)

    def _repr_html_(self) -> str:
        return render_frame(self)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Comparison":
        """Read a file that holds the text of `to_json`."""
        try:
            data = json.loads(Path(path).read_bytes())
            if data["format"] not in range(1, FORMAT + 1):
                raise ValueError(f"its format is {data['format']!r}, and this release reads up to {FORMAT}")
            corpora = [_corpus(corpus) for corpus in data["corpora"]]
            comparison = Comparison(corpora, _corpus(data["total"]), Overlap(**data["overlap"]))
            all_tables(comparison)  # This raises an error if a value has the wrong type.
        except (FileNotFoundError, KeyError, IndexError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            cause = "there is no such file" if isinstance(error, FileNotFoundError) else cause
            raise ValueError(
                f"{os.fspath(path)} is not a comparison ({cause}); write one with `pick-best compare --json`."
            ) from error
        return comparison


def _corpus(data: dict[str, Any]) -> CorpusCosts:
    costs = [Cost(**cost | {"members": [MemberCost(**m) for m in cost["members"]]}) for cost in data["costs"]]
    return replace(CorpusCosts(**data), costs=costs)
