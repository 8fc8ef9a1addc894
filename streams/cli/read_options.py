"""The flags that say how to read edge data, written once for every command that reads it."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Command = Callable[..., None]

# name: (type, flag, placeholder, help). ReadOptions holds the defaults and checks the values.
_FLAGS: dict[str, tuple[Any, str, str | None, str]] = {
    "every": (
        str,
        "--every",
        "LENGTH",
        "Window length: 15m, 1h, 1d, 1w, 1mo, 1y, or a bare number of years or steps.",
    ),
    "columns": (
        str,
        "--columns",
        "ROLES",
        "Roles by position (time,source,target; _ ignores one) or by name (source=caller). "
        "Also weight, end and id.",
    ),
    "timezone": (
        str,
        "--timezone",
        "ZONE",
        "Zone of the windows and of times that have none, such as Europe/Paris. Default: UTC.",
    ),
    "time_unit": (
        str,
        "--time-unit",
        "UNIT",
        "What a numeric time counts: s, ms, us, ns, min, h, d, year, step or excel.",
    ),
    "time_format": (
        str,
        "--time-format",
        "FORMAT",
        "A strptime format, for dates that are not read otherwise.",
    ),
    "day_first": (bool, "--day-first/--month-first", None, "How to read 01/02/2024."),
    "since": (str, "--since", "TIME", "Set aside rows before this time."),
    "until": (
        str,
        "--until",
        "TIME",
        "Set aside rows from this time on. A date, year or step is itself included.",
    ),
    "exclude": (
        list[str],
        "--exclude",
        "IDS",
        "Set aside the rows of these nodes, such as bots. Repeat it, or separate ids by commas.",
    ),
    "recipients": (
        str,
        "--recipients",
        "MARK",
        "Split the target cell into recipients at this mark; none keeps it whole.",
    ),
    "negative": (str, "--negative", "CHOICE", "For negative weights: ignore-weights or keep-positive."),
    "open_ends": (str, "--open-ends", "CHOICE", "For an interval with no end: ongoing or instant."),
    "skip_bad_rows": (
        bool,
        "--skip-bad-rows",
        None,
        "Set unreadable rows aside and count them, instead of stopping.",
    ),
    "separator": (str, "--separator", "MARK", "What separates cells: one character, tab or space."),
    "decimal_comma": (bool, "--decimal-comma/--decimal-point", None, "How to read 1,234."),
    "encoding": (str, "--encoding", "NAME", "The text's encoding, such as cp1250."),
    "header": (bool, "--header/--no-header", None, "Whether the first row holds column names."),
    "skip_lines": (int, "--skip-lines", "N", "Skip this many lines at the top of each file."),
    "sheet": (str, "--sheet", "NAME", "The workbook's sheet that holds the rows."),
    "node_attribute": (
        str,
        "--node-attribute",
        "NAME",
        "What names a graph file's nodes: id, or an attribute such as label.",
    ),
}


def with_read_options(command: Command) -> Command:
    """Replace a command's `reading` parameter by the flags. It receives those given, as a dict."""
    flags = {
        name: Annotated[kind | None, typer.Option(flag, metavar=placeholder, help=text, show_default=False)]
        for name, (kind, flag, placeholder, text) in _FLAGS.items()
    }
    return with_flags(command, "reading", flags, _split_excluded)


def _split_excluded(reading: dict[str, Any]) -> dict[str, Any]:
    if "exclude" in reading:  # an id may itself hold a comma, so the whole counts too
        reading["exclude"] = [node for ids in reading["exclude"] for node in (ids, *ids.split(","))]
    return reading


def with_flags(
    command: Command, group: str, flags: dict[str, Any], tidy: Callable[[dict[str, Any]], Any] = dict
) -> Command:
    """Replace the parameter `group` by `flags`, but for those that the command declares itself."""
    signature = inspect.signature(command, eval_str=True)
    names = [name for name in flags if name not in signature.parameters]
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != group]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flags[name])
        for name in names
    ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {name: value for name in names if (value := arguments.pop(name, None)) is not None}
        command(**arguments, **{group: tidy(given)})

    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
