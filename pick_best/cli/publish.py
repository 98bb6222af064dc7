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
        typer.Argument(
            metavar="DIR",
            help="A folder with a composite or an ordinary tokenizer. It may also hold a model.",
        ),
    ],
    repo: Annotated[
        str,
        typer.Argument(metavar="REPO", help="The repo, as OWNER/NAME. It is created if it does not exist."),
    ],
    private: Annotated[
        bool, typer.Option("--private", help="Create the repo as private. If it exists and is public, stop.")
    ] = False,
    revision: Annotated[
        str | None,
        typer.Option(
            help="The branch to commit to, which is created if needed, or refs/pr/N.", show_default="main"
        ),
    ] = None,
    create_pr: Annotated[
        bool, typer.Option("--create-pr", help="Open a pull request instead of committing to the branch.")
    ] = False,
    comparison: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Put the results of `compare --json` on the model card."),
    ] = None,
    evaluation: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Put the results of `evaluate --json` on the model card."),
    ] = None,
    message: Annotated[str | None, typer.Option("--message", "-m", help="The commit message.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Run the checks and list the files, but upload nothing.")
    ] = False,
    show_card: Annotated[bool, typer.Option("--show-card", help="Print the model card.")] = False,
) -> None:
    """Upload a tokenizer, and any model in its folder, to the Hugging Face Hub.

    Everything goes into one commit, with a model card. Before that, the command checks that the files load
    with the same ids, and that they hold no access token and no local path.
    """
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
        lines.append(f"Outdated files in the repo, {'to be ' * dry_run}removed: {', '.join(pushed.removed)}")
    if pushed.left_out:
        lines.append(f"Left out: {', '.join(pushed.left_out)}")
    if "README.md" not in pushed.files:
        lines.append("The repo's README.md stays as it is.")
    lines.append("The files load in a new process, with the same ids.")
    lines.append(f"Dry run: nothing was pushed to {pushed.repo_id}." if dry_run else f"Pushed: {pushed.url}")
    out.print("\n".join(map(visible, lines)), soft_wrap=True)
