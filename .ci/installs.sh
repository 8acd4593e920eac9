#!/usr/bin/env bash
# Installs the base package and the SDK alone outside the checkout, from a wheel and from a git URL, and uses them.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Each wheel is built from its source distribution, so this checks both.
for project in . client; do
  .venv/bin/python -m build --outdir "$scratch/dist" "$project" >"$scratch/build.log" 2>&1 || { cat "$scratch/build.log"; exit 1; }
done
.venv/bin/python -m venv "$scratch/venv"
.venv/bin/python -m venv "$scratch/sdk"
cp .ci/main_job.py .ci/sdk_job.py "$scratch"
cd "$scratch"

install() { "$1/bin/pip" install --quiet --constraint "$checkout/requirements.lock" "${@:2}"; }
remove() { "$1/bin/pip" uninstall --quiet --yes "$2"; }

for source in dist/querypick_client-*.whl "git+file://$checkout#subdirectory=client"; do
  install sdk "$source"
  megabytes=$(du --summarize --block-size=MB sdk | grep -o '^[0-9]*')
  echo "With the SDK alone from $source, an environment takes $megabytes MB"
  ((megabytes < 150))
  sdk/bin/python sdk_job.py "$checkout/.venv/bin/querypick"
  remove sdk querypick-client
done

# The two share an environment: all of it runs beside the SDK and once that is gone, and the SDK outlives the rest.
install venv --no-compile dist/querypick-*.whl dist/querypick_client-*.whl
venv/bin/python main_job.py
echo "The main job runs when installed from a wheel"
remove venv querypick
venv/bin/python -c "from querypick.client import Client"
install venv --no-compile "git+file://$checkout"
remove venv querypick-client
venv/bin/python main_job.py
echo "The main job runs when installed from a git URL"
