from .adaptation import Adaptation, adapt_requester
from .cases import BlockDecision, CaseDecision, SlideDecision, decide_cases, loose_key
from .decision import Decision, decide, not_assessed
from .ensemble import TileOutputs
from .errors import IhcreqError
from .evaluation import HeldOut, cross_validate, hold_out
from .feature_space import FeatureSpace
from .impact import Group, Impact, Prices, expected_impact, observed_impact, welch_interval
from .members.heads import Heads
from .members.interface import MemberKind, Runtime, TrainingSet
from .members.kinds import member_kind, member_names
from .members.residual_attention import ResidualAttention
from .operating import HeldOutScores, OperatingPoint, Rate
from .reasons import REASONS
from .reference import Unfamiliarity, UnfamiliarTile
from .requester import FEWEST_PATIENTS, MOST_UNFAMILIAR, Assessment, Requester, Settings, check_patients, fit_requester
from .saving import load_requester, save_requester
from .slide_vector import baselines, slide_vector
from .slides import Examples, LabelledSlide, Reader, Tiles
from .variation import Variation

__all__ = [
    "FEWEST_PATIENTS",
    "MOST_UNFAMILIAR",
    "REASONS",
    "Adaptation",
    "Assessment",
    "BlockDecision",
    "CaseDecision",
    "Decision",
    "Examples",
    "FeatureSpace",
    "Group",
    "Heads",
    "HeldOut",
    "HeldOutScores",
    "IhcreqError",
    "Impact",
    "LabelledSlide",
    "MemberKind",
    "OperatingPoint",
    "Prices",
    "Rate",
    "Reader",
    "Requester",
    "ResidualAttention",
    "Runtime",
    "Settings",
    "SlideDecision",
    "TileOutputs",
    "Tiles",
    "TrainingSet",
    "UnfamiliarTile",
    "Unfamiliarity",
    "Variation",
    "adapt_requester",
    "baselines",
    "check_patients",
    "cross_validate",
    "decide",
    "decide_cases",
    "expected_impact",
    "fit_requester",
    "hold_out",
    "load_requester",
    "loose_key",
    "member_kind",
    "member_names",
    "not_assessed",
    "observed_impact",
    "save_requester",
    "slide_vector",
    "welch_interval",
]
