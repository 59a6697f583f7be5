"""`pathtool preview`: what is read from each input, and what would stop a run. It needs no model."""
