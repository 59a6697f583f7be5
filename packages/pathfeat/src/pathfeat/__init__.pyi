from .devices import choose_device
from .encoder import Encoder, EncoderChoice, load_encoder
from .errors import PathfeatError
from .filling import PatchGroup, fill_store, missing_groups, read_features, read_measures, read_tissue
from .segmenter import TissueSegmenter
from .spec import EncoderSpec
from .store import FeatureStore

__all__ = [
    "Encoder",
    "EncoderChoice",
    "EncoderSpec",
    "FeatureStore",
    "PatchGroup",
    "PathfeatError",
    "TissueSegmenter",
    "choose_device",
    "fill_store",
    "load_encoder",
    "missing_groups",
    "read_features",
    "read_measures",
    "read_tissue",
]
