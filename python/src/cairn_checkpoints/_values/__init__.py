"""Turns values into the bytes of parts, and back."""
