"""Write docs/reference.md from the commands' help and the exports' docstrings.

python scripts/write_reference.py

It reads the commands' definitions and not their printed help, so the terminal's width changes nothing.
"""

import inspect
import re
import textwrap
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer

import pick_best
from pick_best.cli import app

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
INTRODUCTION = """# Reference

This page lists every command and every export. `python scripts/write_reference.py` makes it from `--help` \
and the docstrings, so edit those and not this page."""
WIDTH = 100


def reference() -> str:
    program: Any = typer.main.get_command(app)
    commands = dict(sorted(program.commands.items()))
    exports = {name: getattr(pick_best, name) for name in dir(pick_best)}
    exports = {name: value for name, value in exports.items() if callable(value)}
    parts = [
        INTRODUCTION,
        "**Commands:** " + ", ".join(f"[`{name}`](#pick-best-{name})" for name in commands),
        "**Python:** " + ", ".join(f"[`{name}`](#{name.lower()})" for name in exports),
        "## Commands",
        "`pick-best --version` prints the version, and `pick-best COMMAND --help` prints the text below.",
        *(part for name, command in commands.items() for part in describe_command(name, command)),
        "## Python",
        "Import each of these from `pick_best`. The version is `pick_best.__version__`.",
        *(part for name, value in exports.items() for part in describe_export(name, value)),
    ]
    return "\n\n".join(parts) + "\n"


def describe_command(name: str, command: Any) -> list[str]:
    usage, rows = ["pick-best", name], ["| Argument | Meaning | Default |", "|---|---|---|"]
    types = get_type_hints(inspect.unwrap(command.callback))
    for parameter in sorted(command.params, key=lambda each: each.param_type_name != "argument"):
        spelling = spelled(parameter, types[parameter.name])
        if parameter.param_type_name == "argument" or parameter.required:
            usage.append(spelling.split(", ")[-1] if parameter.required else f"[{spelling}]")
        meaning = escaped(parameter.help or "").replace("|", r"\|")
        rows.append(f"| `{spelling}` | {meaning} | {default_of(parameter)} |")
    usage.append("[OPTIONS]" if len(usage) < len(rows) else "")
    heading = f"### pick-best {name}"
    return [heading, block(" ".join(usage).strip()), *paragraphs(command.help), "\n".join(rows)]


def spelled(parameter: Any, kind: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper() + "..." * (parameter.nargs != 1)
    if parameter.is_flag:
        return " / ".join([*parameter.opts, *parameter.secondary_opts])
    kinds = get_args(kind) or (kind,)
    value = "N" if int in kinds else "PATH" if Path in kinds else parameter.name.upper()
    return ", ".join(f"{option} {parameter.metavar or value}" for option in parameter.opts)


def default_of(parameter: Any) -> str:
    if isinstance(parameter.show_default, str):
        return escaped(parameter.show_default)
    if getattr(parameter, "secondary_opts", None):
        return f"`{(parameter.opts if parameter.default else parameter.secondary_opts)[0]}`"
    return "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"


def describe_export(name: str, value: Any) -> list[str]:
    parts = [f"### {name}", block(signature(name, value)), *paragraphs(value.__doc__)]
    if inspect.isclass(value) and (rows := attribute_rows(value)):
        parts.append("\n".join(["| Added attribute | Meaning |", "|---|---|", *rows]))
    return parts


def attribute_rows(cls: type) -> list[str]:
    """The public attributes that this package documents, and adds to the inherited ones."""
    foreign = [ancestor for ancestor in cls.__mro__ if not ancestor.__module__.startswith("pick_best")]
    own = {
        name: getattr(value, "fget", value)
        for ancestor in reversed(cls.__mro__)
        if ancestor not in foreign
        for name, value in vars(ancestor).items()
        if inspect.isfunction(value) or isinstance(value, property)
    }
    rows = []
    for name, function in sorted(own.items()):
        if not name.startswith("_") and function.__doc__ and not hasattr(foreign[0], name):
            is_method = inspect.isfunction(inspect.getattr_static(cls, name))
            call = " ".join(signature(name, function).split()) if is_method else name
            rows.append(f"| `{call}` | {paragraphs(function.__doc__)[0]} |")
    return rows


def signature(name: str, function: Any) -> str:
    """Without the annotations, which each version of Python prints in its own way."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return textwrap.fill(f"{name}{inspect.Signature(parameters)}", WIDTH, subsequent_indent="    ")


def paragraphs(docstring: str) -> list[str]:
    parts = []
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        title, _, body = paragraph.partition("\n")
        if paragraph.startswith(">>>"):
            parts.append(block(paragraph))
        elif title == "Args:":
            entries = (entry.split(":", 1) for entry in re.split(r"\n(?=\S)", textwrap.dedent(body)))
            parts.append("\n".join(f"- `{name}`: {escaped(meaning)}" for name, meaning in entries))
        else:
            parts.append(escaped(paragraph))
    return parts


def escaped(text: str) -> str:
    """One line, in which `<s>` and `*` outside backticks are not markup."""
    return re.sub(r"(`[^`]*`)|[<*]", lambda found: found[1] or "\\" + found[0], " ".join(text.split()))


def block(text: str) -> str:
    return f"```text\n{text}\n```"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
    print(f"Wrote {PAGE.name}.")
