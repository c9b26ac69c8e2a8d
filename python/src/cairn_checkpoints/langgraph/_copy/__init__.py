"""Copies threads from any saver to any other, through nothing but the methods of `BaseCheckpointSaver`."""
