"""The package's one error, and how any of the packages' errors is told to a user."""

import re


class PathtoolError(Exception):
    """A job cannot be done. The message names the file, the cause and the remedy."""


class UsageError(PathtoolError):
    """The request itself is wrong, whatever the inputs hold."""


# By name, so that telling an error needs none of the heavy imports.
_EXPECTED = {"PathtoolError", "PathioError", "PathfeatError", "Mil3dError", "IhcreqError"}
_PARAMETER = re.compile(r"`([a-z][a-z_]*)(?:=([^`]+))?`")


def worded(error: BaseException) -> str:
    """The libraries name their own parameters, as `voxel_um` or `device=cpu`. Ours are options of the same names."""
    return printable(_PARAMETER.sub(lambda m: f"--{m[1].replace('_', '-')} {m[2] or ''}".rstrip(), str(error)))


def printable(text: str) -> str:
    """A file's name need not be Unicode, and could then be neither shown nor stored."""
    return text.encode(errors="backslashreplace").decode()


def explain(error: BaseException) -> str | None:
    """The message for an error that a user can act on; None for one that is our own fault."""
    if _EXPECTED & {kind.__name__ for kind in type(error).__mro__}:
        return worded(error)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return printable(f"{place}{error.strerror or error}. Check the path, its permissions and the free space.")
    return None
