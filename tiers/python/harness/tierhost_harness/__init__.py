"""Loads an op and relays its calls. Ops import tierhost, never this."""
