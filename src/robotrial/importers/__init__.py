"""Other tools' results and trial sheets, read into the trial table."""

from robotrial.importers.formats import is_sheet, read_results

__all__ = ["is_sheet", "read_results"]
