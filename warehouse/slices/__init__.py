"""A slice: the rows of a release that a filter chooses, as a file that can be passed on."""
