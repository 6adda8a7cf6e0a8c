"""Reads a file and changes pieces of it. Whatever is not changed stays, byte for byte."""
