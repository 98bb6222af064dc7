"""Run an example in this process, where the imports are already done, and check the output that it shows."""

import ast
import contextlib
import doctest
import io
import re
import runpy
import shlex
import sys
from unittest import mock

from pick_best.cli import app
from tests.docs.markdown import ROOT

LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run(example, names, page):
    if example.language == "python":
        run_python("\n" * example.line + example.code, names, page)
    elif example.language in ("sh", "bash", "console"):
        for command, shown in commands(example):
            printed = run_command(command)
            matches = doctest.OutputChecker().check_output(shown, printed, LOOSELY)
            assert matches or not shown, f"`{command}` printed:\n{printed}\nbut {page} shows:\n{shown}"
    else:
        raise AssertionError(f"{page}:{example.line}: mark the block as python, sh, console, text or json.")


def shows_output(example):
    if example.language == "python":
        return any(shown for _, shown in statements(example.code))
    return any(shown for _, shown in commands(example))


def statements(code):
    """Each statement, with a list that holds its value if a comment shows it, as in `1 + 1  # 2`."""
    lines = code.encode().split(b"\n")
    for statement in ast.parse(code).body:
        comment = lines[statement.end_lineno - 1][statement.end_col_offset :].decode().lstrip(" #")
        try:
            shown = [ast.literal_eval(comment)] if isinstance(statement, ast.Expr) else []
        except (SyntaxError, ValueError):  # The comment is prose.
            shown = []
        yield statement, shown


def run_python(code, names, page):
    for statement, shown in statements(code):
        if shown:
            value = eval(compile(ast.Expression(statement.value), page, "eval"), names)
            assert [value] == shown, f"{page}:{statement.lineno} gives {value!r}, but shows {shown[0]!r}."
        else:
            exec(compile(ast.Module([statement], []), page, "exec"), names)


def commands(example):
    """Each command with its shown output. Only a console block has output, and `$` before each command."""
    code = example.code.replace("\\\n", " ")
    if example.language == "console":
        return [tuple(part.split("\n", 1)) for part in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]]
    return [(line, "") for line in code.splitlines() if line.strip() and not line.startswith("#")]


def run_command(command):
    program, *arguments = shlex.split(command, comments=True)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            if program == "pick-best":
                app(arguments, prog_name=program)
            elif program == "python":
                with mock.patch.object(sys, "argv", arguments):
                    runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
            else:
                raise AssertionError(f"Cannot run `{command}`; put <!-- not run: REASON --> above its block.")
        except SystemExit as stop:
            assert not stop.code, f"`{command}` failed with {stop.code}:\n{printed.getvalue()}"
    return printed.getvalue()
