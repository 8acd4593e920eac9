"""The door for JSON over HTTP: the service's unary methods, in protobuf's JSON mapping. It imports `runtime`.

door        the port: TLS, idle connections and the drain
app         paths, and what is refused from the headers alone
connection  one request's bytes, in and out
origins     which web pages may call
errors      an error's status, headers and body
codec       JSON to a message (decoding) and back (encoding), which workers run
openapi     the description of all this, made from the .proto files
"""
