"""Write docs/cli.md from each command's --help."""

from pathlib import Path

import click

from lbpface.cli.main import cli


def pages(command=cli, parent=None):
    context = click.Context(
        command, parent, command.name, terminal_width=96, **command.context_settings
    )
    yield context.command_path, command.get_help(context)
    for child in getattr(command, "commands", {}).values():
        yield from pages(child, context)


def reference():
    sections = (f"\n## {name}\n\n```\n{text}\n```\n" for name, text in pages())
    return (
        "# Command reference\n\nMade from `--help` by `python scripts/cli_reference.py`.\n\n"
        'For completion in bash, add `eval "$(_LBPFACE_COMPLETE=bash_source lbpface)"` to '
        "`~/.bashrc`.\nFor zsh and fish, use `zsh_source` and `fish_source`.\n" + "".join(sections)
    )


if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs/cli.md").write_text(reference())
