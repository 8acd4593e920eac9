"""Version 1 of the wire contract: the .proto files, their stubs, and codecs for the messages."""
