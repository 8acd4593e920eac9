#!/bin/sh
# Tests sentence embeddings with a real model, which the first run downloads (90 MB) into .tools/.
set -eu
cd "$(dirname "$0")/.."
HF_HUB_CACHE="$PWD/.tools/models" .venv/bin/pytest -m external tests/features
