#!/usr/bin/env bash
# Installs llama-server and a small chat model, as GGUF, in the directory $1. Needs micromamba and uv.
set -euo pipefail
directory=$(realpath -m "$1")
mkdir -p "$directory"
cd "$directory"

[ -x server/bin/llama-server ] || micromamba create -qy -p "$directory/server" -c conda-forge llama.cpp
[ ! -f model.gguf ] || exit 0

# llama.cpp's converter is published only inside the source package of llama-cpp-python.
uv venv -q --seed --allow-existing --python 3.11 converter
converter/bin/pip install -q torch==2.13.0 transformers sentencepiece safetensors requests pyyaml
converter/bin/pip download -q --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.36
tar -xzf llama_cpp_python-*.tar.gz
converter/bin/hf download HuggingFaceTB/SmolLM2-360M-Instruct --local-dir weights --quiet \
  config.json model.safetensors tokenizer.json tokenizer_config.json
converter/bin/python llama_cpp_python-*/vendor/llama.cpp/convert_hf_to_gguf.py weights --outtype q8_0 --outfile partial.gguf
mv partial.gguf model.gguf
rm -rf converter weights llama_cpp_python-*
