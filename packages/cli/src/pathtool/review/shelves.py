"""Where a folder's scans come from: its results, or else the slides that lie in it."""

import os
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pathio import PathioError, find_slides, identify, is_slide, open_slide, slide_name
from pathtool.errors import worded
from pathtool.results import Input, Result, ResultsFolder, Settings
from pathtool.results.naming import name_inputs
from pathtool.results.result import RESULT_FILE
from pathtool.review.scans import RawSlide, Scan


class StoredResults(ResultsFolder):
    """Each result is read again only when its file changes: a page asks for thousands, several times a minute."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._kept: dict[str, tuple[str, Scan]] = {}

    def read(self, name: str) -> Result:
        mark, kept = _mark(os.path.join(self.path, name, RESULT_FILE)), self._kept.get(name)  # noqa: PTH118 (speed)
        if not (mark and kept and kept[0] == mark):
            self._kept[name] = kept = mark, Scan(super().read(name))
        return kept[1].result

    def scans(self, recorded: Container[str] = ()) -> list[Scan]:
        """By name. Inputs that failed are among them: one that is not listed would never be read."""
        results = self.results()
        for name, result in results.items():
            mark, kept = self._kept.get(name, ("", None))
            if not kept or kept.result is not result:  # Version 1 kept its failures apart from its results.
                self._kept[name] = mark, Scan(result)
        return [self._kept[name][1] for name in results]

    def current(self, scan: Scan) -> Scan:
        result = scan.result if scan.mark else self.read(scan.name)
        return scan if result is scan.result else replace(scan, result=result)


class RawSlides:
    """To know a slide by its content is to read all of it, so that waits until it is opened or has entries."""

    def __init__(self, folder: Path, mpp_of: Callable[[Path], float | None]) -> None:
        found = (path for path in find_slides(folder) if not (path.parent.parent / RESULT_FILE).is_file())
        named = name_inputs(filter(is_slide, found), slide_name)
        self._folder, self._mpp_of = folder, mpp_of
        self.paths = dict(sorted(named.items(), key=lambda item: item[0].casefold()))
        self._kept: dict[str, Scan] = {}

    def scans(self, recorded: Container[str] = ()) -> list[Scan]:
        return [self._opened(name) if name in recorded else self._listed(name) for name in self.paths]

    def current(self, scan: Scan) -> Scan:
        return self._opened(scan.name)

    def _listed(self, name: str) -> Scan:
        mark = _mark(self.paths[name]) or "gone"
        if name not in self._kept or self._kept[name].mark != mark:
            self._kept[name] = Scan(RawSlide(input=Input.of(self.paths[name])).at(self._folder / name), mark=mark)
        return self._kept[name]

    def _opened(self, name: str) -> Scan:
        scan, path = self._listed(name), self.paths[name]
        if not scan.result.input.fingerprint:
            try:
                with open_slide(path, self._mpp_of(path.resolve())) as slide:
                    result = RawSlide(input=Input.of(path, identify(slide.sources)), settings=Settings(mpp=slide.mpp))
            except PathioError as error:
                result = RawSlide(input=Input.of(path), failure=worded(error))
            self._kept[name] = scan = replace(scan, result=result.at(self._folder / name))
        return scan


Shelf = StoredResults | RawSlides


def shelf_of(folder: Path, mpp_of: Callable[[Path], float | None]) -> Shelf:
    if (results := StoredResults(folder)).scans():
        return results
    slides = RawSlides(folder, mpp_of)
    # Where results and slides both lie deeper, the user meant one of the folders within.
    is_meant = any(path.parent == folder for path in slides.paths.values()) or not folders_of_results(folder)
    return slides if slides.paths and is_meant else results


def folders_of_results(parent: Path) -> list[Path]:
    files = (file for depth in (2, 3) for file in parent.glob(f"{'[!.]*/' * depth}{RESULT_FILE}"))
    return sorted({file.parent.parent for file in files})


def _mark(file: str | Path) -> str:
    with suppress(OSError):
        found = os.stat(file)  # noqa: PTH116 (speed)
        return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"
    return ""
