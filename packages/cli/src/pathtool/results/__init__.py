"""A folder of results: their types, their one owner, and the tables that are views of them."""

from pathtool.results.folder import ResultsFolder
from pathtool.results.kinds import Sections, SlideResult, VolumeResult
from pathtool.results.result import Input, Origin, Result, Settings
from pathtool.specimens import Specimen

__all__ = [
    "Input",
    "Origin",
    "Result",
    "ResultsFolder",
    "Sections",
    "Settings",
    "SlideResult",
    "Specimen",
    "VolumeResult",
]
