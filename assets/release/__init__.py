"""The release step, and the changes that need readers or checks. `publish` is the one way out."""
