"""The table layer under all readers: files as people save them, as typed rows."""
