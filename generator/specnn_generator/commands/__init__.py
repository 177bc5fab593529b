"""The subcommands. Each module has `run(arguments) -> exit code`, and may have `add_arguments(parser)`."""
