"""The `offline` command."""

COMMANDS = ()
