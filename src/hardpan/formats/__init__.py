"""Schemas of stored files, and safe ways to write and read them."""
