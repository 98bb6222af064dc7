"""What every command shares: the terminals, the output options, and safe printing of users' text."""

import unicodedata
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

# Markup, emoji codes and highlighting are off: "[red]" or ":smile:" in a user's text is text.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

Output = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
Force = Annotated[bool, typer.Option("--force", help="Write into an output that already exists.")]


def check_output(path: Path, force: bool) -> None:
    """Call this before the work starts, so that a refusal costs the user no time."""
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise NotADirectoryError(f"{blocker} is a file, so {path} cannot be made; choose another name.")
    if not force and path.exists() and (path.is_file() or any(path.iterdir())):
        raise FileExistsError(
            f"{path} already exists; pass --force to write over it, or choose another name."
        )


def check_no_model(folder: Path) -> None:
    """Beside old weights, a renumbered tokenizer would load without complaint and give them the wrong ids."""
    if any(folder.glob("*.safetensors")) or any(folder.glob("pytorch_model*.bin")):
        raise ValueError(
            f"{folder} holds a model, whose rows would not match the new ids; write the tokenizer to "
            "another folder, and fit the model to it with `pick-best adapt`."
        )


def visible(text: object) -> str:
    r"""Spell out the characters that would steer a terminal, such as escapes and direction overrides.

    >>> visible("a\n\x1b[2J")
    'a\\n\\x1b[2J'
    """
    return "".join(ascii(char)[1:-1] if _steers(char) else char for char in str(text))


def _steers(char: str) -> bool:
    control = unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")
    return control or "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"


def table(*headers: str, title: str | None = None, text_columns: int = 1) -> Table:
    """A table whose first `text_columns` columns hold text, and the others numbers."""
    result = Table(box=box.SIMPLE_HEAD, title=title and visible(title), title_justify="left")
    for index, header in enumerate(headers):
        result.add_column(
            visible(header), justify="left" if index < text_columns else "right", overflow="fold"
        )
    return result
