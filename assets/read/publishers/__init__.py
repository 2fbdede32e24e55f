"""The layouts of those who publish results. A publisher's quirks touch only its own files."""
