"""Join the runtime's modules into the one source file that a saved folder holds.

transformers cannot load sub-packages as remote code, and version 4 mixes up the sibling files of two
folders that have the same name. This module is the only one that is left out.
"""

import ast
import sys
import textwrap
from collections import defaultdict
from functools import cache
from pathlib import Path

_RUNTIME = Path(__file__).parents[1]
_WIDTH = 110
_HEADER = '''"""A tokenizer that holds several tokenizers and picks among their encodings, made with pick_best.

The class that transformers loads, `PickBestTokenizer`, is in the last section. This file needs numpy,
tokenizers and transformers, and runs several times faster if fastokens and tiktoken are installed. It is
joined from the modules of `pick_best.runtime`, and is the same for every composite that one release saves.
"""
'''
_OWN_IMPORTS = "import sys; from importlib import import_module; from pathlib import Path"
_OWN_SOURCE = """# Read at once, since transformers may put another folder's file in this one's place.
_SOURCE = Path(__file__).read_bytes()


def source_code() -> bytes:
    return _SOURCE


# transformers runs this file without binding it to its package. dill then cannot find the class by name
# and pickles it whole, which gives `datasets` a new fingerprint after use and in each process.
if __package__:
    setattr(import_module(__package__), __name__.rpartition(".")[2], sys.modules[__name__])
"""


@cache
def source_code() -> bytes:
    modules: dict[Path, ast.Module] = {}
    _collect(_RUNTIME / "tokenizer.py", modules)
    imports = [node for module in modules.values() for node in module.body]
    top = "\n".join([_HEADER, _import_block(imports + ast.parse(_OWN_IMPORTS).body), _OWN_SOURCE])
    return "\n\n".join([top, *(_section(path, module) for path, module in modules.items())]).encode()


def _collect(path: Path, modules: dict[Path, ast.Module]) -> None:
    """Add a module after those that it imports."""
    if path in modules or path == Path(__file__):
        return
    module = ast.parse(path.read_bytes())
    for node in module.body:
        if isinstance(node, ast.ImportFrom) and node.level:
            imported = path.parents[node.level - 1].joinpath(*f"{node.module}".split("."))
            _collect(imported.with_suffix(".py"), modules)
    modules[path] = module


def _import_block(nodes: list[ast.stmt]) -> str:
    """Each absolute import once, those of the standard library first."""
    whole: set[tuple[str, str]] = set()
    names: dict[str, set[str]] = defaultdict(set)
    for node in nodes:
        if isinstance(node, ast.Import):
            whole.add((node.names[0].name, ast.unparse(node)))
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names[f"{node.module}"].update(map(ast.unparse, node.names))
    lines = sorted(whole) + [
        (name, f"from {name} import {', '.join(sorted(names[name]))}") for name in sorted(names)
    ]
    groups = ["", ""]
    for name, line in lines:
        groups[name.partition(".")[0] not in sys.stdlib_module_names] += line + "\n"
    return "\n".join(groups)


def _section(path: Path, module: ast.Module) -> str:
    """A module's code without its imports, under its name and docstring as a comment."""
    dropped = [
        module.body[0],
        *(node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)),
    ]
    dropped += [node for node in ast.walk(module) if isinstance(node, ast.ImportFrom) and node.level]
    numbers = {line for node in dropped for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    lines = enumerate(path.read_text(encoding="utf-8").split("\n"), 1)
    code = "\n".join(line for number, line in lines if number not in numbers).strip()
    title = f"# --- {path.relative_to(_RUNTIME).as_posix()} ".ljust(_WIDTH, "-")
    about = textwrap.indent(ast.get_docstring(module) or "", "# ", bool).replace("# \n", "#\n")
    return f"{title}\n{about}\n\n\n{code}\n"
