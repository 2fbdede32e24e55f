"""One module per benchmark tool: what its fields mean. formats/tool_output.py finds them in a file."""
