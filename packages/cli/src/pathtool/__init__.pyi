from .api import (
    adapt_ihc,
    adapt_triage,
    evaluate_ihc,
    evaluate_triage,
    load_model,
    run_ihc,
    run_triage,
    train_ihc,
    train_triage,
)
from .encoding.recipe import Compute, Recipe, SlideRecipe
from .errors import PathtoolError
from .ihc.manifest import Manifest
from .results.folder import load_results
from .results.kinds import SlideResult, VolumeResult
from .triage.findings import Selection
from .triage.labels import Labels

__all__ = [
    "Compute",
    "Labels",
    "Manifest",
    "PathtoolError",
    "Recipe",
    "Selection",
    "SlideRecipe",
    "SlideResult",
    "VolumeResult",
    "adapt_ihc",
    "adapt_triage",
    "evaluate_ihc",
    "evaluate_triage",
    "load_model",
    "load_results",
    "run_ihc",
    "run_triage",
    "train_ihc",
    "train_triage",
]
