"""Session handles."""
