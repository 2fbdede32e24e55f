"""One module per benchmark tool says what its fields mean. output.py finds them in a file."""
