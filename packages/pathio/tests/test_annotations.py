import json
import math
from pathlib import Path

import pytest

from pathio import PathioError, Slide, read_annotations

SQUARE = [[10, 20], [110, 20], [110, 120], [10, 120]]
OFFSETS = {"hamamatsu.XOffsetFromSlideCentre": "4000000", "hamamatsu.YOffsetFromSlideCentre": "-1000000"}


def slide(**more):
    return Slide(Path("s"), "test", (1000, 2000), (0.5, 0.5), (1.0,), (), None, **more)


def read(folder, name, content, on=None):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_annotations(folder / name, on)


def feature(ring, **properties):
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": properties}


def asap(points):
    coordinates = "".join(f'<Coordinate Order="{i}" X="{x},0" Y="{y}"/>' for i, (x, y) in points)
    return f'<ASAP_Annotations><Annotation PartOfGroup="focus">{coordinates}</Annotation></ASAP_Annotations>'


def imagescope(*regions):
    body = "".join(
        f"<Region {attributes}>" + "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points) + "</Region>"
        for attributes, points in regions
    )
    return f'<Annotations><Annotation Name="focus">{body}</Annotation></Annotations>'


def halo(*regions):
    return imagescope(*regions).replace("<Vertex ", "<V ")


def ndpa(points, closed=1, more=""):
    nanometres = [((x - 1000) * 500 + 4e6, (y - 500) * 500 - 1e6) for x, y in points]
    body = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in nanometres)
    shape = f'<annotation type="freehand"><closed>{closed}</closed><pointlist>{body}</pointlist></annotation>{more}'
    return f"<annotations><ndpviewstate><title>focus</title><x>0</x><y>0</y>{shape}</ndpviewstate></annotations>"


def aida(segments):
    return {"layers": [{"items": [{"type": "path", "class": "focus", "segments": segments}]}]}


ARROW = '<annotation type="pointer"><x1>4000000</x1><y1>0</y1><x2>4005000</x2><y2>0</y2></annotation>'
NAMED = feature(SQUARE, classification={"name": "focus"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.geojson", NAMED),
        ("a.geojson", [NAMED, feature(SQUARE, objectType="cell")]),
        ("a.json", {"features": [feature(SQUARE, classification={"names": ["focus"]})]}),
        ("a.xml", asap([(0, SQUARE[0]), (2, SQUARE[2]), (1, SQUARE[1]), (3, SQUARE[3])])),
        ("a.xml", imagescope(('Type="0"', SQUARE))),
        ("a.xml", imagescope(('Type="0"', SQUARE[:3]), ('Type="0"', [SQUARE[0], SQUARE[3], SQUARE[2]]))),
        ("a.annotations", halo(('Type="Polygon" NegativeROA="0"', SQUARE), ('Type="Ruler"', SQUARE[:2]))),
        ("a.annotations", halo(('Type="Rectangle"', SQUARE[::2]))),
        ("a.ndpa", ndpa(SQUARE, more=ARROW)),
        ("a.ndpa", ndpa([*SQUARE, [10, 50]], closed=0)),
        ("a.json", aida([{"point": {"x": x, "y": y}} for x, y in SQUARE])),
        ("a.json", aida(SQUARE)),
        ("a.json", aida([[point, [1, 1], [2, 2]] for point in SQUARE])),
        (
            "a.json",
            {
                "classes": [{"id": 1, "name": "focus"}],
                "annotation": {"layers": [{"features": [feature([[x, -y] for x, y in SQUARE]) | {"class": 1}]}]},
            },
        ),
    ],
)
def test_every_format_puts_a_square_in_the_same_place(tmp_path, name, content):
    (found,) = read(tmp_path, name, content, slide(properties=OFFSETS))
    assert (found.label, found.geometry.bounds, found.geometry.area) == ("focus", (10, 20, 110, 120), 10_000)


def test_only_qupath_counts_from_the_scanned_area(tmp_path):
    bounded = slide(origin_px=(20, 10))
    assert read(tmp_path, "a.json", NAMED, bounded)[0].geometry.bounds[:2] == (10, 20)
    assert read(tmp_path, "a.xml", asap(enumerate(SQUARE)), bounded)[0].geometry.bounds[:2] == (0, 0)


def test_imagescope_holes_and_ellipses(tmp_path):
    (found,) = read(
        tmp_path, "a.xml", imagescope(('Type="0"', SQUARE), ('Type="2" NegativeROA="1"', [[20, 30], [60, 50]]))
    )
    assert found.geometry.area == pytest.approx(10_000 - math.pi * 20 * 10, abs=2)


def test_halo_pins_and_an_island_in_a_hole(tmp_path):
    hole, island = ('Type="Rectangle" NegativeROA="1"', [[20, 30], [60, 70]]), ('Type="Ellipse"', [[30, 40], [50, 60]])
    content = halo(('Type="Polygon"', SQUARE), hole, island, ('Type="Pin"', [[500, 5]]))
    areas = sorted(found.geometry.area for found in read(tmp_path, "a.annotations", content))
    assert areas == pytest.approx([0, math.pi * 100, 8400], abs=1)


def test_ndpa_lines_and_arrows_have_no_area(tmp_path):
    found = read(tmp_path, "a.ndpa", ndpa(SQUARE[:3], closed=0, more=ARROW), slide(properties=OFFSETS))
    assert [(one.geometry.area, one.geometry.length) for one in found] == [(0, 10), (0, 200)]


def test_qupath_holes_parts_lines_points_and_no_class(tmp_path):
    hole, far = [[20, 30], [30, 30], [30, 40], [20, 40]], [[x + 500, y] for x, y in SQUARE]
    shapes = {"MultiPolygon": [[SQUARE, hole], [far]], "LineString": SQUARE[:2], "Point": [5, 6]}
    features = [{"type": "Feature", "geometry": {"type": k, "coordinates": v}} for k, v in shapes.items()]
    parts, line, point = read(tmp_path, "a.geojson", features)
    assert (parts.geometry.area, line.geometry.length, point.geometry.bounds) == (19_900, 100, (5, 6, 5, 6))
    assert parts.label == ""


def test_an_outline_that_crosses_itself_keeps_both_halves(tmp_path):
    assert read(tmp_path, "a.json", feature([[0, 0], [10, 10], [10, 0], [0, 10]]))[0].geometry.area == 50


@pytest.mark.parametrize(("name", "content"), [("a.json", "{"), ("a.xml", "<other/>"), ("a.ndpa", ndpa(SQUARE))])
def test_a_file_that_cannot_be_placed_is_named(tmp_path, name, content):
    with pytest.raises(PathioError, match=name):
        read(tmp_path, name, content, slide())


def test_real_exports(real_data):
    counts = {path.name: len(read_annotations(path)) for path in (real_data / "annotations").iterdir()}
    assert min(counts.values()) >= 1
    assert (counts["camelyon16_tumor_009.xml"], counts["aida_v1_example_paths.json"]) == (6, 13)
