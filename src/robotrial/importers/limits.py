"""How much an imported file may hold. Past these, it is refused before the work is done."""

MOST_FILE_BYTES = 1_000_000_000
MOST_JSON_BYTES = 250_000_000  # parsed JSON takes about ten times its size in memory
MOST_WORKBOOK_BYTES = 500_000_000  # once unzipped
MOST_WORKBOOK_CELLS = 30_000_000  # in the rectangle from A1 to the farthest value
MOST_CELLS = 250_000_000
MOST_COLUMNS = 1_000
MOST_TRIALS = 5_000_000  # counts included, since each becomes a row
MOST_GROUPS = 1_000  # policies, and conditions
HEADER_ROWS = 100  # searched for the column names
