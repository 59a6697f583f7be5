"""Synthetic tissue through both jobs."""
