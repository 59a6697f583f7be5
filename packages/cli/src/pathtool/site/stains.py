"""What a stain in the export is, however it is spelled."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from ihcreq import loose_key
from pathtool.site.settings import Site

Kind = Literal["he", "ihc", "unrelated", "unknown"]

_CUTS = "recuts?|deepers?|deep|levels?|lvl|steps?|serials?"
_DETAIL = rf"(?:\d|x|l|{_CUTS}|sections?|slides?|stain|initial|routine|repeat|additional|extra|to|and)"
"""What is written round a stain's name: x3, L2, recut."""
_HE = "he|hande|ha?ematoxylin(?:and)?eosin"
_SPARE = re.compile(rf"{_DETAIL}*(?:(?:unstained|unst|uss|us|spares?|blanks?)(?:{_DETAIL}|charged|coated|forihc)*)+")
_MARKERS = (
    "IHC", "immuno", "immunos", "immunostain", "immunohistochemistry", "PIN4", "PIN3", "PIN cocktail", "triple stain",
    "p63", "p40", "AMACR", "P504S", "racemase", "CK5", "CK56", "CK14", "CK903", "34BE12", "34βE12", "34betaE12",
    "HMWCK", "CK HMW", "ERG", "NKX3.1", "PSA", "PSAP", "PSMA", "PTEN", "Ki67", "MIB1", "AE1", "CK7", "CK20", "GATA3",
    "synaptophysin", "chromogranin",
)  # fmt: skip


class Stains:
    """The site's own lists come before what is known of every laboratory."""

    def __init__(self, site: Site) -> None:
        scope = site.scope
        ihc = (site.panel.code, *scope.ihc_stains)
        self._named: tuple[tuple[Kind, Iterable[str]], ...] = (
            ("he", scope.he_stains),
            ("unrelated", scope.unrelated_stains),
            ("ihc", ihc),
        )
        self._markers = [f".{loose_key(name)}." for name in (*ihc, *_MARKERS)]
        self._he = re.compile(rf"{_DETAIL}*(?:{_any(scope.he_stains)}|{_HE}|{_CUTS}){_DETAIL}*")
        self._unrelated = re.compile(rf"(?:{_any(scope.unrelated_stains)})(?!\d){_DETAIL}*")
        self.kind = lru_cache(None)(self._kind)

    def _kind(self, stain: str) -> Kind:
        key = loose_key(stain)
        for kind, names in self._named:
            if key in map(loose_key, names):
                return kind
        letters = key.replace(".", "")[:100]
        if not stain or _SPARE.fullmatch(letters):
            return "unrelated"
        if self._he.fullmatch(letters):
            return "he"
        if any(marker in f".{key}." for marker in self._markers):
            return "unknown" if re.search("unstained|spare", letters) else "ihc"
        return "unrelated" if self._unrelated.fullmatch(letters) else "unknown"


def _any(names: Iterable[str]) -> str:
    return "|".join(re.escape(loose_key(name).replace(".", "")) or "(?!)" for name in names) or "(?!)"
