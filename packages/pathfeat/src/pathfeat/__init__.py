"""Pathology patches to features: encoders, devices and a feature store."""

from pathfeat.devices import choose_device
from pathfeat.encoder import Encoder, load_encoder
from pathfeat.errors import PathfeatError
from pathfeat.filling import PatchGroup, fill_store, missing_groups, read_features, read_tissue
from pathfeat.store import FeatureStore

__all__ = [
    "Encoder",
    "FeatureStore",
    "PatchGroup",
    "PathfeatError",
    "choose_device",
    "fill_store",
    "load_encoder",
    "missing_groups",
    "read_features",
    "read_tissue",
]
