"""Workflows that compose pathio, pathfeat, mil3d and ihcreq."""
