"""The `world` command."""

COMMANDS = ()
