"""The kinds of member: those here, and those that other packages add through the entry-point group."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

from ihcreq.errors import IhcreqError
from ihcreq.members.heads import Heads
from ihcreq.members.interface import MemberKind
from ihcreq.members.residual_attention import ResidualAttention

GROUP = "ihcreq.members"
_OWN: dict[str, Callable[..., MemberKind]] = {
    Heads.name: Heads,
    ResidualAttention.name: ResidualAttention,
    "resattn-small": ResidualAttention.small,
}


def member_names() -> list[str]:
    return [*_OWN, *sorted(entry_points(group=GROUP).names - _OWN.keys())]


def member_kind(name: str, **settings: Any) -> MemberKind:
    """The kind of that name, at its defaults but for `settings`."""
    if name in _OWN:
        return _OWN[name](**settings)
    if name not in member_names():
        raise IhcreqError(
            f"There is no kind of member {name}. Give {', '.join(member_names())}, or install the package that adds it."
        )
    kind: MemberKind = entry_points(group=GROUP)[name].load()(**settings)
    if kind.name != name:
        raise IhcreqError(
            f"The entry point {name} gives a kind named {kind.name}, which a saved model could not find again. "
            "Give both the same name."
        )
    return kind
