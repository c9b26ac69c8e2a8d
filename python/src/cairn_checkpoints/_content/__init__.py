"""Saves and reads parts as deltas against bytes that the client holds."""
