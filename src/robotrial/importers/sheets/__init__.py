"""Tables of outcomes: CSV, TSV, xlsx and Parquet, as people keep them or as robotrial exports."""

from robotrial.importers.sheets.options import Options
from robotrial.importers.sheets.reader import SUFFIXES, read

__all__ = ["SUFFIXES", "Options", "read"]
