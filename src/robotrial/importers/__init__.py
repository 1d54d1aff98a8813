"""Other tools' results and trial sheets."""
