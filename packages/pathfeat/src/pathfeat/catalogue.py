"""From an encoder's name to its description: the catalogue's, a plug-in's, the hub's or timm's."""

import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import entry_points
from typing import Any

from pathfeat.errors import PathfeatError
from pathfeat.hub import fetch
from pathfeat.rows import CATALOGUE
from pathfeat.spec import OWN_MODULE, EncoderSpec

PLUG_INS = "pathfeat.encoders"
_HUB = ("hf-hub:", "hf_hub:")


def find_spec(name: str) -> EncoderSpec:
    if name in CATALOGUE:
        return CATALOGUE[name]
    if name == OWN_MODULE:
        raise PathfeatError("The encoder is a torch module of your own. From Python, give that module as `encoder`.")
    if name.startswith(_HUB):
        return _from_hub(name, name.partition(":")[2])
    plug_ins = entry_points(group=PLUG_INS)
    if name in plug_ins.names:
        return _from_plug_in(plug_ins[name])
    import timm  # Importing it takes seconds.

    try:
        config = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError as error:
        raise PathfeatError(
            f"There is no encoder {name}. Give {', '.join([*CATALOGUE, *sorted(plug_ins.names)])}, a timm model such "
            "as resnet18.a1_in1k, hf-hub:OWNER/NAME, or several joined by +. If a plug-in adds it, install that."
        ) from error
    assert config is not None
    return EncoderSpec(name, name, config.hf_hub_id, **_preparation(vars(config)))


def _from_plug_in(entry: Any) -> EncoderSpec:
    """An entry point names an `EncoderSpec`, or a function that returns one."""
    try:
        found = entry.load()
        spec: EncoderSpec = replace(found() if callable(found) else found, name=entry.name)
    except Exception as error:  # It is another package's code.
        raise PathfeatError(
            f"The plug-in {entry.value} does not give an EncoderSpec for {entry.name} ({error!r}). Mend or upgrade it."
        ) from error
    return spec


def _from_hub(name: str, hub_id: str) -> EncoderSpec:
    """A repository's own code is never run."""
    for row in CATALOGUE.values():  # These need settings that only their model cards give.
        if (row.hub_id or "").lower() == hub_id.lower() and not row.removed:
            return replace(row, name=name)
    file = fetch(hub_id, ("config.json",), name)
    try:
        config = json.loads(file.read_bytes())
        preparation = _preparation(config.get("pretrained_cfg", config))
        return EncoderSpec(name, config["architecture"], hub_id, arguments=config.get("model_args", {}), **preparation)
    except (ValueError, KeyError, TypeError) as error:
        raise PathfeatError(
            f"{name} is not a timm model. Load it with its own library, and give the module as `encoder`."
        ) from error


def _preparation(config: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "input_px": config["input_size"][-1],
        "interpolation": "bicubic" if config.get("interpolation") == "bicubic" else "bilinear",
        "mean": tuple(config["mean"]),
        "std": tuple(config["std"]),
    }
