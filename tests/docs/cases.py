"""One case for each page that has examples, and one for each module that has doctests."""

import doctest
import importlib

import pick_best
from tests.docs.markdown import PAGES, ROOT, examples
from tests.docs.running import LOOSELY, run, shows_output
from tests.docs.workspace import GPT2, SMOLLM2, XLM_R


class Page:
    """A page's examples run in order, and share their files and their variables."""

    def __init__(self, path):
        self.name, self.examples = path.name, examples(path.read_text("utf-8"))
        self.code = "".join(example.code for example in self.examples)
        self.needs_real_tokenizers = any(map(shows_output, self.examples))

    def run(self):
        names = {}
        for example in self.examples:
            run(example, names, self.name)


class Module:
    """A doctest sees its module's names and the package's exports."""

    def __init__(self, path):
        self.name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        self.tests = doctest.DocTestFinder().find(importlib.import_module(self.name))
        steps = [step for test in self.tests for step in test.examples]
        self.code = "".join(step.source for step in steps)
        names_a_repo = any(repo in self.code for repo in (SMOLLM2, GPT2, XLM_R))
        self.needs_real_tokenizers = names_a_repo and any(step.want for step in steps)

    def run(self):
        runner, report = doctest.DocTestRunner(optionflags=LOOSELY), []
        exports = {name: getattr(pick_best, name) for name in dir(pick_best)}
        for test in self.tests:
            test.globs = exports | test.globs
            runner.run(test, out=report.append)
        assert runner.tries and not runner.failures, "".join(report)


_CASES = [
    *(page for page in map(Page, PAGES) if page.examples),
    *(Module(path) for path in sorted((ROOT / "pick_best").rglob("*.py")) if b">>> " in path.read_bytes()),
]
OFFLINE = {case.name: case for case in _CASES if "push" not in case.code}
PUSHING = {case.name: case for case in _CASES if "push" in case.code}
