"""`site.toml`. Paths in it are relative to it."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, Field, ValidationError, model_validator

from ihcreq.orders import AnyOutput, Place, Policy, Settings, Text
from pathtool.errors import UsageError
from pathtool.files import StrPath

FORMAT_VERSION = 1
_SUFFIXES = ".svs .ndpi .mrxs .scn .bif .dcm .vms .vmu .svslide .czi .isyntax .ozx .tif .tiff .btf .tf8"


def _finds_the_slide(pattern: re.Pattern[str]) -> re.Pattern[str]:
    if "slide" not in pattern.groupindex:
        raise ValueError("needs a group (?P<slide>...) round the slide's identifier")
    return pattern


def _is_an_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("is not an encoding. Windows in western Europe writes cp1252") from None
    return name


Pattern = Annotated[re.Pattern[str], AfterValidator(_finds_the_slide)]


class Scanner(Settings):
    name: Text
    folder: Place
    marker: Text | None = None
    """A file that is in the folder whenever it is mounted."""
    mpp: float | None = Field(default=None, ge=0.01, le=1000)
    suffixes: tuple[str, ...] = tuple(_SUFFIXES.split())


class ModelSettings(Settings):
    folder: Place
    device: str = "auto"
    precision: Literal["auto", "fp32", "fp16", "bf16", "int8"] = "auto"
    cache: Place | None = None
    weights: dict[str, Place] = Field(default_factory=dict)


class Timing(Settings):
    poll_seconds: float = Field(default=30, gt=0, le=86400)
    settle_seconds: float = Field(default=60, ge=0, le=86400)
    case_wait_minutes: float = Field(
        default=60, ge=0, le=1440, validation_alias=AliasChoices("case_wait_minutes", "level_wait_minutes")
    )
    slide_timeout_seconds: float = Field(default=3600, gt=0, le=86400)


class ExportSettings(Settings):
    file: Place
    max_age_minutes: float = Field(default=60, gt=0)
    settle_seconds: float = Field(default=5, ge=0, le=60)
    ends_with_newline: bool = True
    encoding: Annotated[str, AfterValidator(_is_an_encoding)] = "utf-8"


class IdentitySettings(Settings):
    name_pattern: Pattern | None = None
    barcode_pattern: Pattern = re.compile("(?P<slide>.+)")
    barcode_properties: tuple[str, ...] = (
        "openslide.barcode",
        "aperio.Barcode",
        "leica.barcode",
        "dicom.BarcodeValue",
        "isyntax.barcode",
        "ventana.Barcode[12]D",
        "mirax.*.BARCODE_VALUE",
    )
    """Names, or patterns with * and []."""


class Scope(Settings):
    he_stains: tuple[Text, ...] = ("H&E", "HE")
    unrelated_stains: tuple[Text, ...] = ()
    ihc_stains: tuple[Text, ...] = ()
    """These add to the spellings that `stains` knows. A stain in none of them holds its block for a person."""
    only: dict[str, tuple[Text, ...]] | None = None
    """Columns of the export, and the values that put a slide in scope."""


class Site(Policy):
    format_version: int = FORMAT_VERSION
    ledger: Place = Field(default=Path("ledger.sqlite"), validate_default=True)
    results: Place = Field(default=Path("watched"), validate_default=True)
    model: ModelSettings
    scanner: tuple[Scanner, ...] = Field(min_length=1)
    export: ExportSettings
    watch: Timing = Timing()
    identity: IdentitySettings = IdentitySettings()
    scope: Scope = Scope()
    output: AnyOutput | None = None

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.mode != "shadow" and not self.output:
            raise ValueError(f"{self.mode} mode needs an [output]")
        if self.mode == "automatic" and self.scope.only is None:
            raise ValueError("automatic mode needs scope.only, to say which specimens the model is for ({} is all)")
        if len({scanner.name for scanner in self.scanner}) < len(self.scanner):
            raise ValueError("two scanners have one name")
        written = [self.ledger, self.results, self.model.cache]
        written += [getattr(self.output, name, None) for name in ("folder", "file")]
        for scanner in self.scanner:
            others = [other.folder for other in self.scanner if other is not scanner]
            for path in written + others:
                if isinstance(path, Path) and path.is_relative_to(scanner.folder):
                    raise ValueError(f"{path} is inside the folder of scanner {scanner.name}. Keep them apart")
        return self


def read_site(path: StrPath) -> Site:
    path = Path(path)
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig"))
        if isinstance(version := stored.get("format_version"), int) and version > FORMAT_VERSION:
            raise UsageError(f"{path}: is for a newer version. Upgrade pathtool.")
        return Site.model_validate(stored, context=path.resolve().parent)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Give the path of a site.toml.") from error
    except ValidationError as error:
        lines = [
            f"  {'.'.join(map(str, found['loc'])) or 'settings'}: "
            + ("is not a setting" if found["type"] == "extra_forbidden" else found["msg"].removeprefix("Value error, "))
            for found in error.errors()
        ]
        raise UsageError("\n".join([f"{path}: correct these settings.", *lines])) from None
    except ValueError as error:
        raise UsageError(f"{path}: is not valid TOML ({error}). Correct it.") from error
