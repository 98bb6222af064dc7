"""The commands for composites: `build` and `show`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from .console import Force, Output, claim_output, out, table, visible

app = typer.Typer()


@app.command()
def build(
    output: Output,
    members: Annotated[
        list[str] | None,
        typer.Argument(
            help="The tokenizers to combine, as Hub ids or folders. The first one is the primary, whose ids stay. "
            'A JSON file of the form {"models": [...]} may list them instead.'
        ),
    ] = None,
    granularity: Annotated[
        str | None,
        typer.Option(
            help="How much text one choice of a member covers. 'word' keeps the primary's tokens, and gives a "
            "word to another member only if that member was clearly shorter on the words before it. 'span' "
            "keeps the shortest encoding between any two token boundaries that all members share. 'text' "
            "keeps the shortest encoding of the whole text.",
            show_default="word; text if the fidelity is not strict",
        ),
    ] = None,
    fidelity: Annotated[
        str,
        typer.Option(
            help="How much a member may change the text. 'strict' loses no more than the primary does. "
            "'normalized' accepts each member's own normalization. 'any' also accepts unknown tokens. The last two "
            "need the granularity 'text'."
        ),
    ] = "strict",
    add_prefix_space: Annotated[
        bool, typer.Option("--add-prefix-space", help="Put a space before each text.")
    ] = False,
    force: Force = False,
) -> None:
    """Combine tokenizers into a composite that needs fewer tokens.

    The composite keeps the ids of the first tokenizer, and adds ids for the tokens of the others. The
    command saves it, and prints how many ids each member adds.
    """
    names = [name for member in members or [] for name in _names(member)]
    with claim_output(output, force, inputs=[*(members or []), *names]):
        from .. import PickBestTokenizer

        options = {"add_prefix_space": True} if add_prefix_space else {}
        tokenizer = PickBestTokenizer(names, granularity=granularity, fidelity=fidelity, **options)
        ranges = tokenizer.id_ranges()
        tokenizer.save_pretrained(output)

    listing = table("#", "Member", "Ids added", "First id", text_columns=2)
    for index, (name, ids) in enumerate(ranges):
        listing.add_row(str(index), visible(name), f"{len(ids):,}", f"{ids.start:,}")
    out.print(listing)
    before, after = len(ranges[0][1]), len(tokenizer)
    out.print(f"The embedding grows from {before:,} to {after:,} rows ({after / before:.2f}x).")
    out.print(f"Granularity: {tokenizer.granularity}. Fidelity: {tokenizer.fidelity}.")
    out.print(f"Saved to {visible(output)}.", soft_wrap=True)


def _names(argument: str) -> list[str]:
    path = Path(argument)
    if path.suffix.lower() != ".json" and not path.is_file():
        return [argument]
    form = 'write it as {"models": ["first/name", "second/name"]}'
    if not path.is_file():
        raise FileNotFoundError(f"{argument} does not exist; check the path.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{argument} is not JSON ({error}); {form}.") from error
    names = content.get("models") if isinstance(content, dict) else content
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(
            f'{argument} has no list of names under "models"; {form}, or name a tokenizer\'s folder.'
        )
    return [name.strip() for name in names]


@app.command()
def show(
    tokenizer: Annotated[
        str, typer.Argument(help="A composite or an ordinary tokenizer, as a Hub id or a folder.")
    ],
    text: Annotated[str, typer.Argument(help="The text to encode.")],
) -> None:
    """Show how a tokenizer splits a text.

    Each token has the colour of the member that it came from. A table gives each member's token counts.
    """
    from ..composite import as_composite
    from ..runtime.interface.explanation import colour

    composite = as_composite(tokenizer)
    explanation = composite.explain(text)
    painted = Text()
    for index, (part, tokens) in enumerate(explanation.stretches()):
        painted.append("│" if index else "", "dim")
        painted.append(visible(part), f"black on {colour(tokens[0].member)}")
        painted.append(f"×{len(tokens)}" if len(tokens) > 1 else "", "dim")
    out.print(painted)

    listing = table("Member", "Tokens alone", "Tokens won", "Times disqualified")
    for index, member in enumerate(explanation.members):
        won = sum(token.member == index for token in explanation.tokens)
        name = Text(f"{index} {visible(member.name)}", f"black on {colour(index)}")
        listing.add_row(name, f"{member.count:,}", f"{won:,}", f"{member.barred:,}")
    out.print(listing)
    out.print(f"{len(explanation.tokens):,} tokens: {explanation.ids}", soft_wrap=True)
    if added := composite.num_special_tokens_to_add():
        out.print(f"The post-processor adds {added} more, as special tokens.")
