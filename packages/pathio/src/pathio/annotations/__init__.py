"""Outlines drawn in other tools: a file a format."""
