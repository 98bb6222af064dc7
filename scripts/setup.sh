#!/usr/bin/env bash
# Make the virtual environment DIR if it is missing, and pip-install the other arguments into it.
set -euo pipefail
directory=$1
shift
[ -x "$directory/bin/python" ] || "${PYTHON:-python3}" -m venv "$directory"
"$directory/bin/python" -m pip install --quiet "$@"
