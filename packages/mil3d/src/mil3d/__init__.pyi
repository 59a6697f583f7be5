from .bags import Augmented
from .classifier import Explanation, MILClassifier
from .errors import Mil3dError
from .many import fit_many
from .network import MILNetwork, pad_bags
from .pooling import POOLINGS
from .profile import DepthProfile
from .search import search_profile
from .sections import choose_sections, evenly_spaced
from .windows import window_indices, window_offsets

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
