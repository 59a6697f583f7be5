"""Volumes as they are stored: a file a format."""
