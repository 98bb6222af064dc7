"""Register `PickBestTokenizer` with `AutoTokenizer`, without making `import pick_best` wait for transformers."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_AUTO = "transformers.models.auto.tokenization_auto"


def register() -> None:
    if _AUTO in sys.modules:
        import_module("pick_best.composite")
    else:
        sys.meta_path.insert(0, _AfterAutoTokenizer)


class _AfterAutoTokenizer:
    """An import hook that registers the class as soon as the module of `AutoTokenizer` has run."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _AUTO else None
        if spec is None or spec.loader is None:
            return None
        run = spec.loader.exec_module

        def run_and_register(module: ModuleType) -> None:
            run(module)
            import_module("pick_best.composite")

        spec.loader.exec_module = run_and_register  # type: ignore[method-assign]
        return spec
