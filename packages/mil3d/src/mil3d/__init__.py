"""Attention multiple-instance learning with depth context."""

from mil3d.bags import Augmented
from mil3d.classifier import Explanation, MILClassifier
from mil3d.errors import Mil3dError
from mil3d.many import fit_many
from mil3d.network import MILNetwork, pad_bags
from mil3d.pooling import POOLINGS
from mil3d.profile import DepthProfile
from mil3d.search import search_profile
from mil3d.sections import choose_sections, evenly_spaced
from mil3d.windows import window_indices, window_offsets

__all__ = [
    "POOLINGS",
    "Augmented",
    "DepthProfile",
    "Explanation",
    "MILClassifier",
    "MILNetwork",
    "Mil3dError",
    "choose_sections",
    "evenly_spaced",
    "fit_many",
    "pad_bags",
    "search_profile",
    "window_indices",
    "window_offsets",
]
