"""A provider is a module here, named after its framework, with two functions:

version() -> str
case(op, shape, device, free_bytes) -> Case
"""
