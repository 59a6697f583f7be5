"""What a reader must be told of a scan before relying on its result."""

from pathtool.results import SlideResult
from pathtool.results.preview import Preview
from pathtool.review.scans import Scan


def notices_of(scan: Scan, blind: bool) -> list[str]:
    """Each gives its cause and the next step."""
    if blind and scan.has_model:  # They may give away what it said.
        return []
    result, told = scan.result, [scan.filing and scan.filing.cause]
    if result.failure:
        told.append(result.failure if result.is_provisional else f"Its last run failed. {result.failure}")
    elif isinstance(result, SlideResult) and result.reason:
        told.append(f"Not assessed: {result.reason}")
    elif isinstance(result, Preview) and result.refusal:
        told.append(f"A model would not assess it: {result.refusal}")
    return list(dict.fromkeys(text for text in (*told, *result.warnings) if text))
