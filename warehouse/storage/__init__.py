"""Bytes in the lake's folder: raw files, parts, staging records and the journal."""
