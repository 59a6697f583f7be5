"""Offline pages: templates, plots and pictures."""
