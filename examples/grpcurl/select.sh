#!/bin/sh
# Sends request.json. grpcurl learns the contract from the server, so it needs no .proto file.
#
#   ./select.sh 127.0.0.1:50051
set -eu

# grpcurl fills in the token itself, which keeps it out of the list of processes.
export QUERYPICK_TOKEN="${QUERYPICK_TOKEN:-}"
exec grpcurl -plaintext -expand-headers -H 'authorization: Bearer ${QUERYPICK_TOKEN}' -d @ \
  "${1:?usage: select.sh HOST:PORT}" querypick.v1.QuerySelectionService/SelectQueries \
  <"$(dirname "$0")/request.json"
