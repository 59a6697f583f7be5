"""One slide or volume under review."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pathtool.results import Result, Sections, SlideResult, Specimen, VolumeResult
from pathtool.results.kinds import section_file
from pathtool.results.preview import Preview


class RawSlide(Result):
    """Stands for the result of a slide on which nothing has been run. It is never stored."""

    job: Literal["slide"] = "slide"


@dataclass(frozen=True)
class Filing:
    """What the laboratory's records say of a slide."""

    specimen: Specimen
    slide: str = ""
    level: str = ""
    order: str | None = None
    """Its block's."""
    file: str | None = None
    """Where it lies now."""
    obstacle: str = ""
    """In a word or two, why it has no decision that counts: held, failed, waiting or not scanned."""
    cause: str = ""


@dataclass(frozen=True, eq=False)
class Scan:
    result: Result
    filing: Filing | None = None
    mark: str = ""
    """Tells apart those that have no stored result."""

    @cached_property
    def name(self) -> str:
        return self.result.name

    @cached_property
    def id(self) -> str:
        """Changes when the result is replaced, so that a page left open cannot record against the new one."""
        result = self.result
        version = self.mark or (self.image, result.model_sha256, tuple(vars(result.settings).values()))
        return hashlib.sha256(ascii((self.name, version)).encode()).hexdigest()[:16]

    @property
    def is_slide(self) -> bool:
        if isinstance(self.result, Preview):
            return self.result.is_slide
        return bool(self.filing) or isinstance(self.result, SlideResult | RawSlide)

    @property
    def has_model(self) -> bool:
        return isinstance(self.result, SlideResult | VolumeResult)

    @property
    def specimen(self) -> Specimen:
        """The laboratory's records may have been corrected since the result was made."""
        return self.filing.specimen if self.filing and self.filing.specimen.patient else self.result

    @cached_property
    def source(self) -> Path | None:
        path = self.result.input.path
        return Path((self.filing and self.filing.file) or path) if path else None

    @property
    def image(self) -> str:
        """What a label is about: the input's content, and the axis along which its slices are counted."""
        return self.images[0]

    @cached_property
    def images(self) -> list[str]:
        """That, and what it was called in version 1."""
        known, settings = self.result.input, self.result.settings
        time = "" if settings.time is None else f"@{settings.time}"
        axis = "" if settings.depth_axis is None else settings.depth_axis
        return [f"{mark}/{axis}{time}" for mark in (known.fingerprint, *known.formerly)]

    @property
    def step_um(self) -> float | None:
        """Between a volume's slices."""
        settings = self.result.settings
        return settings.voxel_um[settings.depth_axis or 0] if settings.voxel_um else None

    @property
    def sections(self) -> list[int]:
        """The slices that are offered for labelling."""
        return list(self.result.sections) if isinstance(self.result, Sections | Preview) else []

    @property
    def chosen(self) -> list[int]:
        """The slices that a model chose."""
        return [chosen.slice for chosen in self.result.selected] if isinstance(self.result, VolumeResult) else []

    def stored_section(self, index: int) -> Path | None:
        file = section_file(self.result.folder / ("" if self.sections else "sections"), index)
        return file if file.is_file() else None
