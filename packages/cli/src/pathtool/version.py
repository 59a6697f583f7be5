"""The version that every stored file names."""

from importlib.metadata import version

VERSION = version("pathtool")
