"""Which output a `kind` names: one of ours, or one that another package adds in the group `ihcreq.outputs`."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from ihcreq.orders.outputs.fhir import Fhir
from ihcreq.orders.outputs.files import FileDrop, Worklist
from ihcreq.orders.outputs.interface import Output
from ihcreq.orders.outputs.mllp import Mllp

_GROUP = "ihcreq.outputs"
_OURS: dict[str, type[Output]] = {"mllp": Mllp, "drop": FileDrop, "fhir": Fhir, "worklist": Worklist}


def _output_class(kind: str) -> type[Output]:
    if kind in _OURS:
        return _OURS[kind]
    added = entry_points(group=_GROUP)
    if kind not in added.names:
        kinds = ", ".join([*_OURS, *sorted(added.names)])
        raise ValueError(f"kind must be one of {kinds}. For another, install the package that adds it")
    try:
        found = added[kind].load()
    except Exception as error:
        raise ValueError(f"{added[kind].value} cannot be loaded ({error}). Install its package again") from error
    if not (isinstance(found, type) and issubclass(found, Output)):
        raise ValueError(f"{added[kind].value} is not a subclass of ihcreq.orders.Output")
    return found


def _of_its_kind(given: object, info: ValidationInfo) -> object:
    if isinstance(given, Output):
        return given
    if not isinstance(given, Mapping):
        raise ValueError("must be a table with a kind")
    return _output_class(str(given.get("kind"))).model_validate(given, context=info.context)


AnyOutput = Annotated[SerializeAsAny[Output], BeforeValidator(_of_its_kind)]
"""A field that takes an output's settings, `kind` among them."""
