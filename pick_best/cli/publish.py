"""The `push` command."""

from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from .console import out, table, visible

app = typer.Typer()


@app.command()
def push(
    folder: Annotated[
        str,
        typer.Argument(metavar="DIR", help="A saved tokenizer, composite or not, with or without a model."),
    ],
    repo: Annotated[str, typer.Argument(metavar="REPO", help="OWNER/NAME. It is created if need be.")],
    private: Annotated[bool, typer.Option("--private", help="Push only to a private repo.")] = False,
    revision: Annotated[
        str | None, typer.Option(help="The branch to commit to.", show_default="main")
    ] = None,
    create_pr: Annotated[bool, typer.Option("--create-pr", help="Open a pull request.")] = False,
    comparison: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Put the figures of `compare --json` on the card.")
    ] = None,
    evaluation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Put the figures of `evaluate --json` on the card.")
    ] = None,
    message: Annotated[str | None, typer.Option("--message", "-m", help="The commit message.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and list the files; write nothing.")
    ] = False,
    show_card: Annotated[bool, typer.Option("--show-card", help="Print the model card.")] = False,
) -> None:
    """Publish a tokenizer, and the model beside it, to the Hugging Face Hub in one commit."""
    if not Path(folder).is_dir():  # A mistyped folder must not be taken for a Hub id, and published.
        raise NotADirectoryError(f"{folder} is not a folder; name the one that the tokenizer was saved to.")
    from .. import hub

    pushed = hub.push(
        folder,
        repo,
        comparison=comparison,
        evaluation=evaluation,
        dry_run=dry_run,
        private=private or None,
        revision=revision,
        create_pr=create_pr,
        commit_message=message,
    )
    listing = table("File", "Size")
    for name, size in pushed.files.items():
        listing.add_row(visible(name), decimal(size))
    out.print(listing)
    lines = pushed.card.splitlines() if show_card else []
    if pushed.removed:
        lines.append(f"Stale in the repo, {'to be ' * dry_run}removed: {', '.join(pushed.removed)}")
    if pushed.left_out:
        lines.append(f"Left out: {', '.join(pushed.left_out)}")
    if "README.md" not in pushed.files:
        lines.append("The repo's README.md stays as it is.")
    lines.append("The files load in a clean process, with the same ids.")
    lines.append(f"Dry run: nothing was pushed to {pushed.repo_id}." if dry_run else f"Pushed: {pushed.url}")
    out.print("\n".join(map(visible, lines)), soft_wrap=True)
