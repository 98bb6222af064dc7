"""Imports point one way, from the command line down to the runtime."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pick_best

ROOT = Path(pick_best.__file__).parent
# Each part may import itself and the parts in the rows above it.
LAYERS = [
    {"runtime"},
    {"composite", "model_files", "progress", "registration"},
    {"corpus"},
    {"outputs"},
    {"report", "vocabulary"},
    {"bulk", "embeddings"},
    {"evaluation"},
    {"hub", "training"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
EXCEPTIONS = {
    ("composite", "hub/__init__"),  # `push_to_hub` imports it when it is called.
    ("corpus/bulk", "bulk/job"),  # These two keep the import paths of release 0.1.
    ("corpus/steps", "bulk/steps"),
}
MODULES = {path.relative_to(ROOT).with_suffix("").as_posix() for path in ROOT.rglob("*.py")}


def imports():
    """Yield (importer, imported module, imported name), also for imports inside functions."""
    for module in sorted(MODULES):
        package = ".".join(["pick_best", *module.split("/")[:-1]])
        for node in ast.walk(ast.parse((ROOT / f"{module}.py").read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = [] if isinstance(node, ast.Import) else ["." * node.level + (node.module or "")]
                for alias in node.names:
                    dotted = ".".join([*(resolve_name(name, package) for name in start), alias.name])
                    top, *path = dotted.split(".")
                    if top == "pick_best":
                        tried = ("/".join(p + end) for p in (path, path[:-1]) for end in ([], ["__init__"]))
                        yield module, next(name for name in tried if name in MODULES), alias.name


IMPORTS = list(imports())
EDGES = {(importer, imported) for importer, imported, _ in IMPORTS}


def test_each_part_imports_only_the_parts_below_it():
    def allowed(importer, imported):
        importer, imported = importer.split("/")[0], imported.split("/")[0]
        return LEVEL[imported] < LEVEL[importer] or imported == importer

    assert {edge for edge in EDGES if not allowed(*edge)} == EXCEPTIONS


def test_no_modules_outside_the_runtime_import_each_other_in_a_cycle():
    graph = TopologicalSorter()
    for importer, imported in EDGES - EXCEPTIONS:
        if not importer.startswith("runtime/"):
            graph.add(importer, imported)
    order = list(graph.static_order())  # It raises an error that lists any cycle.
    assert order.index("report/tables") < order.index("report/comparison")


def test_no_module_imports_a_private_name():
    assert [row for row in IMPORTS if row[2].startswith("_") and not row[2].endswith("__")] == []
