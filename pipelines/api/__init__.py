"""The Python API, with a module for each function that `perflake` offers. Nothing here prints.

The command line wraps these functions. It reads `arguments` to start, so this file imports nothing.
"""
