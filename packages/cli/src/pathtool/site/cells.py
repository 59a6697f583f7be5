"""The export's cells, as laboratory systems write them and as spreadsheets leave them."""

import re

from ihcreq import loose_key
from pathtool.tables.row import YES_NO, Row

_LONGEST = 60
_MONTH = "(?:jan|feb|mar|mär|mrz|apr|may|mai|june?|july?|aug|sept?|oct|okt|nov|dec|dez)"
_DATE = re.compile(
    rf"(?:\d\d?[-./ ]+{_MONTH}(?:[-./ ]+\d{{2,4}})?|{_MONTH}[-./ ]+\d\d(?:, \d{{4}})?"
    r"|(?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[/.][0-3]?\d[/.](?:19|20)\d\d|[0-3]\d-[0-3]\d-(?:19|20)\d\d)"
    r"(?:[ T]\d\d?:.*)?",
    re.IGNORECASE,
)
_MANGLED = re.compile(
    r"#.*[!?]|#{3,}|#N/?[AVD]|Err:\d+|\d([.,]\d+)?E\+\d+|\d[.,]\d+E\d+|\d+[.,]0+|\d{1,3}(,\d{3})+|\d{1,3}([.']\d{3}){2,}"
    r"|\d\d?:\d\d(:\d\d)?( [AP]M)?|TRUE|FALSE|None|<NA>|\[?\(?null\)?\]?",
    re.IGNORECASE,
)
"""What a spreadsheet or a data frame leaves of an identifier: #REF!, 1.23457E+11, 4455667.0, 4,455,667, 1:00 AM."""
_NO_NAME = ("NULL", "N/A", "n/a", "#N/A", "NaN", "nan", "-", "?")
"""Na, Nan and Null are people's names."""
_NO_DATE = re.compile(r"(0000-00-00|1900-01-0[01]|1899-12-3[01]|0[01][/.]0[01][/.]1900)( .*)?")
_WORDS = {
    "reported": (
        "reported, final, finalised, finalized, signed, signed out, authorised, authorized, verified, validated, "
        "complete, completed, closed, amended",
        "pending, open, unreported, not reported, in progress, awaiting, awaiting report, outstanding, draft",
    ),
    "ihc_requested": ("requested, ordered, pending, done, complete, completed", "not requested, not ordered"),
}
"""For each column, the words for yes and for no."""


def is_damaged(text: str) -> bool:
    return len(text) > _LONGEST or not text.isprintable() or bool(_MANGLED.fullmatch(text) or _DATE.fullmatch(text))


def name_in(row: Row, column: str) -> str:
    """A name only accompanies the patient's number, so one that is lost is left out."""
    text = " ".join(row.cells.get(column, "").split())
    return "" if text in _NO_NAME or text.startswith("#") or not text.isprintable() else text[:_LONGEST]


def level_in(row: Row) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", row.text("level"))


def stain_in(row: Row) -> str:
    """These are not blanks: they stand where a stain was."""
    return text if (text := row.cells.get("stain")) in ("?", "#N/A") else row.text("stain")


def says(row: Row, column: str) -> bool | None:
    """A date means yes, and a blank no. None for words that we cannot place."""
    text = row.text(column)
    if not text or _NO_DATE.fullmatch(text):
        return False
    if text.casefold() in YES_NO:
        return YES_NO[text.casefold()]
    if _DATE.fullmatch(text) or re.fullmatch(r"\d\d?([-/.])\d\d?\1\d\d( .*)?|\d{5}([.,]\d+)?|20\d{6,12}", text):
        return True
    yes, no = _WORDS[column]
    words = {
        loose_key(word): answer
        for answer, listed in ((True, yes), (False, f"{no}, not yet, none"))
        for word in listed.split(", ")
    }
    return words.get(loose_key(text))
