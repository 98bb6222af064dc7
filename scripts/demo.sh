#!/usr/bin/env bash
# Install pick_best into .venv, build the README's composite in ./composite, and show how it encodes a text.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh .venv --editable .
.venv/bin/pick-best build HuggingFaceTB/SmolLM2-135M FacebookAI/xlm-roberta-base -o full --force
.venv/bin/pick-best prune full examples/hindi.txt --vocab-size 57000 -o composite --force
.venv/bin/pick-best show composite "Hello! नमस्ते दुनिया"
