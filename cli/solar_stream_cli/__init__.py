"""The `solar-stream` command: parse, call, print. Its Python names are private."""
