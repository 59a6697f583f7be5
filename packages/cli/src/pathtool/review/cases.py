"""A result, as review knows it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pathtool.results import Result, ResultsFolder, Sections, SlideResult, VolumeResult
from pathtool.results.kinds import section_file


@dataclass(frozen=True, eq=False)
class Case:
    result: Result

    @property
    def name(self) -> str:
        return self.result.name

    @cached_property
    def id(self) -> str:
        """Changes when the result is replaced, so that a page left open cannot record against the new one."""
        identity = (self.name, self.image, self.result.model_sha256, self.result.settings)
        return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]

    @property
    def is_slide(self) -> bool:
        return isinstance(self.result, SlideResult)

    @property
    def source(self) -> Path | None:
        return Path(self.result.input.path) if self.result.input.path else None

    @property
    def image(self) -> str:
        """What a label is about: the input's content, and the axis along which its slices are counted."""
        return self.images[0]

    @property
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
        """The slices that were cut for labelling."""
        return list(self.result.sections) if isinstance(self.result, Sections) else []

    @property
    def chosen(self) -> list[int]:
        """The slices that a model chose."""
        return [chosen.slice for chosen in self.result.selected] if isinstance(self.result, VolumeResult) else []

    def stored_section(self, index: int) -> Path | None:
        file = section_file(self.result.folder / ("" if self.sections else "sections"), index)
        return file if file.is_file() else None


def find_cases(folder: Path) -> list[Case]:
    """By name. Inputs that failed are among them: one that is not listed would never be read."""
    return list(map(Case, ResultsFolder(folder).results().values()))
