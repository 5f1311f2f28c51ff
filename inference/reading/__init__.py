"""Turning the files of one study into the one scan that a task should analyse. Needs no torch."""

from inference.reading.archives import unpack_zip
from inference.reading.export import export_scan
from inference.reading.study import read_study

__all__ = ["export_scan", "read_study", "unpack_zip"]
