#!/usr/bin/env bash
# Install pick_best into .venv, compose three tokenizers into ./composite, and show a text.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh .venv --editable .
.venv/bin/pick-best build openai-community/gpt2 FacebookAI/xlm-roberta-base HuggingFaceTB/SmolLM2-135M -o composite --force
.venv/bin/pick-best show composite "Hello! Bonjour tout le monde. नमस्ते दुनिया"
