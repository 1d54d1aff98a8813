"""The `check` command."""

COMMANDS = ()
