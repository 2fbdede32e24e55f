"""Releases: their manifests, and the one way to derive and commit the next."""
