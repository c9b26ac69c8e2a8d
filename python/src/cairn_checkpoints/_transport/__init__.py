"""Requests, retries and streams. `io.py` alone touches the network."""
