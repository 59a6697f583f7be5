"""Templates to pages. Everything put into one is escaped."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pathtool.files import whole_file
from pathtool.version import VERSION

_TEMPLATES = Environment(
    loader=PackageLoader("pathtool.pages"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def write_page(path: Path, template: str, **content: object) -> None:
    with whole_file(path) as draft:
        draft.write_text(_TEMPLATES.get_template(template).render(version=VERSION, **content), "utf-8")
