"""Tables as people save them: finding them in a file, typing their cells, reading their rows."""
