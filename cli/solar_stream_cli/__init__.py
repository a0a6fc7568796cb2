"""The `solar-stream` command, which parses arguments, calls the library and prints the result.

Read `app` first, which lists each command and its module. The Python names here are private.
"""
