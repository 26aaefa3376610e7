"""`upkeep audit`."""

import click
from click.shell_completion import CompletionItem

from ..flags import FLAGS
from ..plugin.consent import NOCONFTEST_HELP
from ..report.text import format_path_argument
lazy from ..plugin.launch import launch_audit


class PassThroughCommand(click.Command):
    """Forwards its arguments to pytest unparsed, except that each of `FLAGS` gets the `--upkeep-` prefix."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        separator_index = args.index("--") if "--" in args else len(args)
        options, paths = args[:separator_index], args[separator_index + 1 :]
        if set(options) & set(ctx.help_option_names):
            return super().parse_args(ctx, ["--help"])
        ctx.params["args"] = [*map(_add_option_prefix, options), *map(format_path_argument, paths)]
        return []

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [(f"--{name} {metavar.removesuffix('...')}", text) for name, (metavar, text) in FLAGS.items()]
        with formatter.section("Options"):
            formatter.write_dl([*rows, ("--noconftest", NOCONFTEST_HELP)])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if not incomplete.startswith("-"):
            return [CompletionItem(incomplete, type="file")]
        prefix = "--upkeep-" if incomplete.startswith("--u") else "--"
        options = {prefix + name: text for name, (_, text) in FLAGS.items()} | {"--noconftest": NOCONFTEST_HELP}
        return [CompletionItem(option, help=text) for option, text in options.items() if option.startswith(incomplete)]


def _add_option_prefix(argument: str) -> str:
    is_upkeep_flag = argument.startswith("--") and argument[2:].partition("=")[0] in FLAGS
    return f"--upkeep-{argument[2:]}" if is_upkeep_flag else argument


@click.command("audit", cls=PassThroughCommand, options_metavar="[OPTIONS] [PATHS]...")
def run_audit_command(args: list[str]) -> int:
    """Run each pass on the files that it applies to, as pytest items.

    Equivalent to `pytest --upkeep`, where these options have the prefix `--upkeep-`. Both forms work here,
    and so do pytest's own options, such as -k p13, -x, -v, --lf, -n 4 and --collect-only.
    """
    return launch_audit(args)
