"""The contact sheet and the table of a folder's previews, worst first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pathio import Tissue
from pathtool.encoding.unseen import CAUSES
from pathtool.pages.images import data_uri, jpeg_uri
from pathtool.pages.render import write_page
from pathtool.preview.duration import GPU_PATCHES_A_SECOND, in_words
from pathtool.preview.pictures import COLOURS, OUTLINES, PICTURE_PX, Picture, fitted, with_masks, write_thumbnail
from pathtool.results.preview import THUMBNAIL_FILE, Preview
from pathtool.tables.write import write_rows

SHEET_FILE, TABLE_FILE = "preview.html", "preview.csv"
_LEGEND = {"outlines": OUTLINES, "causes": {cause: (CAUSES[cause].words, rgb) for cause, rgb in COLOURS.items()}}


@dataclass(frozen=True)
class Sheet:
    folder: Path
    previews: list[Preview]
    """Worst first."""
    problems: Sequence[str]
    """Of the tables and paths given, as against any one input."""
    patches_a_second: float

    @classmethod
    def of(cls, folder: Path, previews: Iterable[Preview], problems: Sequence[str], patches_a_second: float) -> "Sheet":
        def rank(found: Preview) -> tuple[bool, bool, bool, float]:
            return not found.failure, not found.refusal, not found.warnings, -found.unseen_share

        return cls(folder, sorted(previews, key=rank), problems, patches_a_second)

    @property
    def page(self) -> Path:
        return self.folder / SHEET_FILE

    @property
    def patches(self) -> int:
        return sum(found.patches for found in self.previews)

    @property
    def duration(self) -> str:
        return in_words(self.patches / self.patches_a_second)

    def count(self, status: str) -> int:
        return sum(found.status == status for found in self.previews)

    def write(self) -> None:
        thumbnails = {
            found.name: data_uri("image/jpeg", file.read_bytes())
            for found in self.previews
            if (file := found.folder / THUMBNAIL_FILE).is_file()
        }
        on_gpu = in_words(self.patches / GPU_PATCHES_A_SECOND)
        write_page(self.page, "preview.html", sheet=self, thumbnails=thumbnails, on_gpu=on_gpu, **_LEGEND)
        write_rows(self.folder / TABLE_FILE, list(map(self._row, self.previews)), list(self._row(Preview())))

    def _row(self, found: Preview) -> dict[str, object]:
        def joined(values: Iterable[float] | None, by: str) -> str:
            return by.join(f"{value:.4g}" for value in values or ())

        return {
            "name": found.name,
            "kind": "slide" if found.is_slide else "volume",
            "status": found.status,
            "message": " ".join(filter(None, [found.problem, *found.warnings])),
            "format": found.format,
            "size_mm": joined((um / 1000 for um in found.size_um), " x "),
            "pixel_um": joined(found.settings.mpp or found.settings.voxel_um, " x "),
            "tissue_mm2": found.tissue_mm2,
            "pieces": found.pieces,
            **{f"{cause}_mm2": found.unseen_mm2.get(cause, 0) if found.pieces else None for cause in COLOURS},
            "could_hide_focus": " ".join(found.could_hide_focus),
            "blurred_share": found.blurred_share,
            "patches": found.patches,
            "cpu_seconds": round(found.patches / self.patches_a_second),
            "patient": found.patient,
            "input": found.input.path,
        }


def write_report(folder: Path, found: Preview, picture: Picture | None = None) -> None:
    """One input's page and thumbnail."""
    pictures = []
    if picture is not None:
        write_thumbnail(folder, picture)
        pictures = (
            [with_masks(picture, PICTURE_PX), fitted(picture.overview, PICTURE_PX)]
            if isinstance(picture, Tissue)
            else [picture]
        )
    write_page(folder / "report.html", "preview_input.html", found=found, pictures=map(jpeg_uri, pictures), **_LEGEND)
