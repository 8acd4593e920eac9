"""The server. Each part imports only those below it.

lifecycle   starts and drains the transports, which the code calls doors
grpc/       the gRPC door
http/       the door for JSON over HTTP. Neither door imports the other
runtime/    what any door's calls go through: access, admission, deadlines, workers and the log
core/       message -> engine -> message. `Client.local()` calls it directly
settings    every setting and limit
"""
