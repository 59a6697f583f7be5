"""`pathtool triage evaluate`."""
