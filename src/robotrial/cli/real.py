"""The `real` command."""

COMMANDS = ()
