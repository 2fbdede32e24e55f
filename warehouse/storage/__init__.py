"""Bytes in a folder or a bucket: raw files, parts, staging records and the journal."""
