from .bags import Augmented
from .classifier import Explanation, MILClassifier
from .errors import Mil3dError
from .files import whole_file
from .many import fit_many
from .network import MILNetwork, pad_bags
from .pooling import POOLINGS
from .profile import DepthProfile
from .scaling import FeatureRange
from .search import most_read, search_profile
from .sections import choose_sections, evenly_spaced, is_grazing
from .training import seeded
from .windows import MISSING, window_indices, window_offsets

__all__ = [
    "MISSING",
    "POOLINGS",
    "Augmented",
    "DepthProfile",
    "Explanation",
    "FeatureRange",
    "MILClassifier",
    "MILNetwork",
    "Mil3dError",
    "choose_sections",
    "evenly_spaced",
    "fit_many",
    "is_grazing",
    "most_read",
    "pad_bags",
    "search_profile",
    "seeded",
    "whole_file",
    "window_indices",
    "window_offsets",
]
