from .bags import Augmented, Located
from .classifier import MILClassifier
from .errors import Mil3dError
from .estimator import MILEstimator
from .explanation import Explanation
from .feature_files import FeatureFile, bags_from_folder
from .files import whole_file
from .many import fit_many
from .network import MILNetwork, pad_bags
from .pooling import POOLINGS
from .profile import DepthProfile
from .regressor import MILRegressor
from .scaling import FeatureRange
from .search import most_read, search_profile
from .sections import choose_sections, evenly_spaced, is_grazing
from .survival import MILSurvival
from .training import seeded
from .windows import MISSING, window_indices, window_offsets

__all__ = [
    "MISSING",
    "POOLINGS",
    "Augmented",
    "DepthProfile",
    "Explanation",
    "FeatureFile",
    "FeatureRange",
    "Located",
    "MILClassifier",
    "MILEstimator",
    "MILNetwork",
    "MILRegressor",
    "MILSurvival",
    "Mil3dError",
    "bags_from_folder",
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
