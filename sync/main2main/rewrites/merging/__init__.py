"""Brings upstream's change of a function into the plugin's copy of it."""
