"""One script for each page. They lay out what warehouse/boards has worked out."""
