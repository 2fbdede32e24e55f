"""One module per benchmark tool: what its fields mean. tool_output.py finds them in a file."""
