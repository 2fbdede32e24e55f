"""The providers that are built in. Each is written like a user's file, and has a `VERSION`."""
