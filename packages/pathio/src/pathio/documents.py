"""The XML and JSON that describe images and outlines, within a limit of size."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from pathio.errors import PathioError
from pathio.locations import file_system, url_of

MAX_BYTES = 64 << 20


def read_xml(path: Path) -> Element:
    return parse_xml(path, _read(path))


def parse_xml(path: Path, text: str | bytes) -> Element:
    check_size(path, len(text))
    root: Element = ElementTree.fromstring(text)
    return root


def read_json(path: Path) -> Any:
    return json.loads(_read(path))


def json_or_none(path: Path) -> Any:
    try:
        return read_json(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _read(path: Path) -> bytes:
    if url := url_of(path):
        system, inner = file_system(url)
        try:
            data: bytes = system.cat_file(inner)
        except (FileNotFoundError, NotADirectoryError):
            raise
        except Exception as error:  # Each store's library has errors of its own.
            raise PathioError(
                f"{url}: cannot be reached ({error}). Check the address, the network and your credentials."
            ) from error
        check_size(path, len(data))
        return data
    check_size(path, path.stat().st_size)
    return path.read_bytes()


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise PathioError(
            f"{path}: is over the limit of {MAX_BYTES >> 20} MB for XML or JSON. Export just the part that is needed."
        )
