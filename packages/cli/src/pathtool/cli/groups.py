"""Commands whose parameters may be whole groups of options."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any

import typer


def command(
    app: typer.Typer, example: str, panel: str | None = None
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """As `app.command`. A parameter whose type is a dataclass stands for that class's fields, as options."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        declared = inspect.signature(function).parameters
        groups: dict[str, Any] = {name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)}
        fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
        flat = {p.name: p for name, own in declared.items() for p in fields.get(name, {name: own}).values()}

        @wraps(function)
        def run(**given: Any) -> None:
            built = {name: group(**{field: given[field] for field in fields[name]}) for name, group in groups.items()}
            function(**{name: built[name] if name in groups else given[name] for name in declared})

        parameters = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in flat.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return app.command(epilog=f"Example: pathtool {example}", rich_help_panel=panel)(run)

    return register
