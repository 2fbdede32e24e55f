"""Questions asked of a published release."""
