#!/usr/bin/env bash
# Builds the example clients from the .proto files with Debian's tools, and runs each against a real server.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools/languages
mkdir -p "$tools"

packages=(
  protobuf-compiler
  golang-go golang-google-grpc-dev golang-google-protobuf-dev golang-github-golang-protobuf-1-5-dev
  protoc-gen-go protoc-gen-go-grpc
  libgrpc-java protobuf-compiler-grpc-java-plugin libprotobuf-java libnetty-java libperfmark-java
  libgoogle-common-protos-java libgoogle-gson-java libguava-java libgeronimo-annotation-1.3-spec-java
)
command -v npm >/dev/null || packages+=(nodejs npm)
command -v javac >/dev/null || packages+=(default-jdk-headless)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
fi
[[ -x .tools/grpcurl/bin/grpcurl ]] || micromamba create --quiet --yes --prefix "$PWD/.tools/grpcurl" -c conda-forge grpcurl

(cd examples/node && npm install --silent --no-audit --no-fund)

# Debian's Go libraries are found through GOPATH, where the module's name is its folder's.
rm -rf "$tools/go" "$tools/java"
mkdir -p "$tools/go/src" "$tools/java"
cp -r examples/go "$tools/go/src/querypick"
ln -s "$PWD/protos" "$tools/go/protos"
(
  cd "$tools/go/src/querypick"
  export GO111MODULE=off GOPATH=$tools/go:/usr/share/gocode GOCACHE=$tools/go-cache CGO_ENABLED=0
  go generate
  go build -o "$tools/go/select"
  [[ -z $(gofmt -l main.go) ]] || { echo "examples/go/main.go needs gofmt" >&2; exit 1; }
)

mkdir "$tools/java/lib"
ln -s /usr/share/java/{grpc-{api,context,core,netty,protobuf,protobuf-lite,stub},protobuf,guava,gson,perfmark-api}.jar \
  /usr/share/java/netty-{buffer,codec,codec-http,codec-http2,codec-socks,common,handler,handler-proxy}.jar \
  /usr/share/java/{netty-{resolver,transport},geronimo-annotation-1.3-spec}.jar "$tools/java/lib"
protoc -I protos --plugin=protoc-gen-grpc=/usr/bin/grpc_java_plugin \
  --java_out="$tools/java" --grpc_out="$tools/java" protos/querypick/v1/*.proto
javac -cp "$tools/java/lib/*" -d "$tools/java/classes" "$tools"/java/querypick/v1/*.java examples/java/src/main/java/*.java

PATH=$PWD/.tools/grpcurl/bin:$PATH .venv/bin/pytest -m external tests/languages
