"""One script for each page. They lay out what ui/queries and the analyses have worked out."""
