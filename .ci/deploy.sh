#!/usr/bin/env bash
# Runs replicas behind a real nginx, and checks the Kubernetes manifests against the API's schemas.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools/deploy
mkdir -p "$tools"

if [[ ! -x $tools/nginx/usr/sbin/nginx ]]; then
  # Unpacked, since installing the package would start a web server.
  apt-get update -qq
  (cd "$tools" && apt-get download -qq nginx && dpkg --extract nginx_*.deb nginx && rm nginx_*.deb)
fi
if [[ ! -x $tools/schemas/bin/kubernetes-validate ]]; then
  .venv/bin/python -m venv "$tools/schemas"
  "$tools/schemas/bin/pip" install --quiet kubernetes-validate==1.37.0
fi

PATH=$tools/nginx/usr/sbin:$PATH:$tools/schemas/bin .venv/bin/pytest -m external tests/deploy
