#!/usr/bin/env bash
# Installs the base package outside the checkout, from a wheel and from a git URL, and runs the main job.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The wheel is built from the source distribution, so this checks both.
.venv/bin/python -m build --outdir "$scratch/dist" >"$scratch/build.log" 2>&1 || { cat "$scratch/build.log"; exit 1; }
.venv/bin/python -m venv "$scratch/venv"
cp .ci/main_job.py "$scratch"
cd "$scratch"

for source in dist/*.whl "git+file://$checkout"; do
  venv/bin/pip install --quiet --no-compile --constraint "$checkout/requirements.lock" "$source"
  venv/bin/python main_job.py
  venv/bin/pip uninstall --quiet --yes querypick
  echo "The main job runs when installed from $source"
done
