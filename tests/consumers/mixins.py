"""Run transformers' own tokenizer test mixins on a saved tokenizer."""

import importlib
import subprocess
import sys
import tarfile
import unittest
from pathlib import Path

import transformers

from tests import tiny

_PACKAGE = "transformers_own_tests"
_FILES = (
    "test_tokenization_common.py",
    "test_tokenizers_backend_mixin.py",
    "test_sentencepiece_backend_mixin.py",
)


def fetch(cache):
    """The module that holds the mixins, from the sdist of the installed version."""
    home = cache / transformers.__version__
    # The mixins look for their fixtures in a folder whose name ends in "tests".
    package, sample = home / _PACKAGE, home / _PACKAGE / "fixtures" / "sample_text.txt"
    if not sample.exists():
        wanted = f"transformers=={transformers.__version__}"
        download = ["download", "--quiet", "--no-deps", "--no-binary", "transformers", "--dest", home, wanted]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        sample.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(next(home.glob("*.tar.gz"))) as sdist:
            for entry in sdist:
                if (path := Path(entry.name)).name in _FILES:
                    (package / path.name).write_bytes(sdist.extractfile(entry).read())
        sample.write_text("".join(tiny.TEXTS.values()), encoding="utf-8")
    sys.path.append(str(home))
    try:
        return importlib.import_module(f"{_PACKAGE}.test_tokenization_common")
    finally:
        sys.path.remove(str(home))


def run(mixin, tokenizer_class, folder, names=None):
    """For each test, "passed", "skipped" or the traceback."""
    settings = {"tokenizer_class": tokenizer_class, "from_pretrained_id": str(folder)}
    case = type("Case", (mixin, unittest.TestCase), settings)
    names = unittest.TestLoader().getTestCaseNames(case) if names is None else names
    result = unittest.TestResult()
    unittest.TestSuite(map(case, names)).run(result)
    assert result.testsRun == len(names), result.errors
    outcomes = dict.fromkeys(names, "passed")
    for test, outcome in [
        *((test, "skipped") for test, _ in result.skipped),
        *result.failures,
        *result.errors,
    ]:
        outcomes[getattr(test, "test_case", test)._testMethodName] = outcome
    return outcomes
