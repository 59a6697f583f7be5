"""The ways to run a network: a file for each kind of hardware."""
