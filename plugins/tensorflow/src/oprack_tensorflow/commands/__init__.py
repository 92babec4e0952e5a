"""The subcommands `exec`, `stand-in` and `export`."""
