"""An op is a module here, under the catalog's name for it, with one function:

problem(shape, device, free_bytes) -> Problem

That says what is to be computed, and a provider's function of the op's name computes it. An op
whose functions have other names lists them as `FUNCTIONS`.
"""
