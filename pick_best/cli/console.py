"""What all commands share: the consoles, the checks of an output, and safe printing of users' text."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from ..corpus.sources import Location
from ..model_files import holds_weights
from ..outputs import MODEL as MODEL
from ..outputs import TOKENIZER, lock_output, protect_inputs
from ..runtime.storage.locks import is_working_folder

# Markup, emoji codes and highlighting are off: "[red]" or ":smile:" in a user's text is printed as it is.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

Output = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
Force = Annotated[bool, typer.Option("--force", help="Write into an output that already exists.")]


@contextmanager
def claim_output(
    folder: Path,
    force: bool,
    *,
    inputs: Iterable[Location | None] = (),
    corpora: Iterable[Location] = (),
    writes: Sequence[str] = TOKENIZER,
) -> Iterator[None]:
    """Check and lock a command's output folder. Do all the work inside the block, so that errors come first.

    `inputs` are the tokenizers, models and files that the command reads. `writes` has glob patterns for
    the files that it may write or remove.
    """
    with lock_output(folder):
        protect_inputs(folder, writes, inputs=inputs, corpora=corpora)
        # A new tokenizer next to old weights would load without an error, and give the model wrong ids.
        if writes == TOKENIZER and holds_weights(folder):
            raise ValueError(
                f"{folder} holds a model, whose embedding would not match the new ids; write the tokenizer "
                "to another folder, and adapt the model to it with `pick-best adapt`."
            )
        if not force and not all(map(is_working_folder, folder.glob("*"))):
            raise _exists(folder)
        yield


@contextmanager
def claim_file(
    path: Path, force: bool, *, inputs: Iterable[Location | None] = (), corpora: Iterable[Location] = ()
) -> Iterator[None]:
    """Do what `claim_output` does, for an output that is one file."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write.")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a device or a pipe; name a file to write.")
    with lock_output(path, is_file=True):
        protect_inputs(path, inputs=inputs, corpora=corpora)
        if not force and path.exists():
            raise _exists(path)
        yield


def _exists(path: Path) -> FileExistsError:
    return FileExistsError(f"{path} already exists; pass --force to write over it, or choose another name.")


def say(line: str) -> None:
    """Print one line, which may hold users' text."""
    out.print(visible(line), soft_wrap=True)


def visible(text: object) -> str:
    r"""Escape the characters that would control a terminal, such as ESC and text direction overrides.

    >>> visible("a\n\x1b[2J")
    'a\\n\\x1b[2J'
    """
    return "".join(ascii(char)[1:-1] if _controls_terminal(char) else char for char in str(text))


def _controls_terminal(char: str) -> bool:
    control = unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")
    return control or "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"


def table(*headers: str, title: str | None = None, text_columns: int = 1) -> Table:
    """Make an empty table. Its first `text_columns` columns hold text, and the others hold numbers."""
    result = Table(box=box.SIMPLE_HEAD, title=title and visible(title), title_justify="left")
    for index, header in enumerate(headers):
        result.add_column(
            visible(header), justify="left" if index < text_columns else "right", overflow="fold"
        )
    return result
