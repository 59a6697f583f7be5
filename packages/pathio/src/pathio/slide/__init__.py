"""Slides: their files, their tissue and their tiles."""
