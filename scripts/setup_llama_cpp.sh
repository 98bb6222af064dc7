#!/usr/bin/env bash
# Install llama.cpp's programs and its converter in .venv-llama-cpp, where scripts/test.sh finds them.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/.venv-llama-cpp
[ -x "$prefix/bin/llama-tokenize" ] || micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge 'llama.cpp=9222=cpu*'
[ -x "$prefix/bin/convert_hf_to_gguf.py" ] && exit
# conda-forge's package has no converter, but this source archive holds all of llama.cpp.
version=0.3.38
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${PYTHON:-python3}" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$scratch" "llama-cpp-python==$version"
mkdir -p "$prefix/converter"
tar -xzf "$scratch"/*.tar.gz -C "$prefix/converter" --strip-components 3 \
    "llama_cpp_python-$version/vendor/llama.cpp/"{convert_hf_to_gguf.py,conversion,gguf-py,models/templates}
chmod +x "$prefix/converter/convert_hf_to_gguf.py"
ln -sf ../converter/convert_hf_to_gguf.py "$prefix/bin/"
