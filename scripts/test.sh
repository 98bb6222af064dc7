#!/usr/bin/env bash
# Install what the tests need, and run them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh .venv --editable '.[test]'
# Saved folders are also loaded where there is transformers 4, and neither this package nor the fast engines.
scripts/setup.sh .venv-transformers4 'transformers==4.57.*' jinja2
export PICK_BEST_OTHER_PYTHON="$PWD/.venv-transformers4/bin/python" PATH="$PWD/.venv/bin:$PATH"
# The tests that need llama.cpp are skipped without it; scripts/setup_llama_cpp.sh installs it.
PATH="$PATH:$PWD/.venv-llama-cpp/bin"
OMP_NUM_THREADS=1 exec pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
