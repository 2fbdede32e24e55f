"""Syntax that several readers share: JSON, YAML, Markdown, HTML, numbers, dates and labels."""
