"""The `axes` command."""

COMMANDS = ()
