"""Which column is the source, the target, the time and the weight."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Sequence

from tracker.errors import InputError

Roles = dict[str, list[int]]
"""Each role's column positions. A target may have several (to, cc), and a time two (date, clock)."""

ROLES = ("source", "target", "time", "end", "weight", "id", "key")
IGNORE = "_"

_NODE = "(?:id|node|vertex|user|name|account|acct|address|addr|email|number|num|no|phone|ip|wallet)*"
_CLOCK = "(?:time|timestamp|ts|date|datetime)"
_UNIT = "(?:utc|gmt|local|iso|unix|epoch|s|secs?|seconds|ms|millis|milliseconds|us|ns)?"
_USUAL = {
    "source": f"{_NODE}(?:source|src|from|sender|caller|payer|citing|follower){_NODE}",
    "target": f"{_NODE}(?:target|tgt|trg|dst|dest|destination|to|recipients?|receivers?|callee|payee|cited"
    f"|followee){_NODE}",
    "time": f"(?:unix|epoch)?{_CLOCK}{_UNIT}",
    "end": f"(?:end|ended|stop|finish)(?:{_CLOCK}|at|year|step)?{_UNIT}|{_CLOCK}end"
    "|terminus|valid(?:to|until)",
    "weight": "(?:edge)?(?:weights?|counts?)",
}
_START = f"(?:start|started|begin)(?:{_CLOCK}|at|year|step)?{_UNIT}|{_CLOCK}start|onset|validfrom"
# These count only where no column has a usual name for the role.
_POSSIBLE = {
    "time": "t|when|year|month|week|day|step|timestep|snapshot|period|epoch|sent|created"
    f"|(?:event|sent|send|call|message|msg|creation|created|transaction|txn?|block|contact){_CLOCK}{_UNIT}"
    "|(?:sent|created|occurred|posted|received|called|paid)(?:at|on|utc)",
    "weight": "w|wt|value|amount|strength|rating|freq|frequency",
}
_PAIRS = (("i", "j"), ("u", "v"), ("a", "b"), ("head", "tail"), ("ego", "alter"), ("startid", "endid"))


@functools.lru_cache(maxsize=4096)
def squash(name: str) -> str:
    """A column name without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def _matching(names: Sequence[str], pattern: str) -> list[int]:
    return [index for index, name in enumerate(names) if re.fullmatch(pattern, squash(name))]


def role_of(name: str) -> str | None:
    patterns = [*_USUAL.items(), ("time", _START), *_POSSIBLE.items()]
    return next((role for role, pattern in patterns if _matching([name], pattern)), None)


def parse_columns(text: str) -> list[tuple[str, str | None]]:
    """`--columns` as (role, column name) pairs. The names are None where roles go by position."""
    pairs: list[tuple[str, str | None]] = []
    for part in text.split(","):
        word, named, name = (piece.strip() for piece in part.partition("="))
        role = word.lower() if word.lower() in (*ROLES, IGNORE) else role_of(word)
        if role is None:
            raise InputError(
                f"--columns has the unknown role {word!r}. List roles by position, from {', '.join(ROLES)} "
                "and _ for a column to ignore, or name columns, as in source=caller,target=callee."
            )
        pairs.append((role, name if named else None))
    roles = [role for role, _ in pairs]
    by_position = [name is None for _, name in pairs]
    if any(by_position) and not all(by_position):
        raise InputError("--columns mixes positions and names. Write all as ROLE, or all as ROLE=NAME.")
    if all(by_position) and not {"source", "target"} <= set(roles):
        raise InputError(f"--columns {text} needs both source and target, as in time,source,target.")
    for role in ROLES:
        if role != "target" and roles.count(role) > (2 if role == "time" else 1):
            raise InputError(f"--columns gives the role {role} more than once. Use _ for a column to ignore.")
    return pairs


def by_position(columns: str | None) -> list[str]:
    return [role for role, name in parse_columns(columns) if name is None] if columns else []


def by_name(columns: str | None) -> list[tuple[str, str]]:
    return [(role, name) for role, name in parse_columns(columns) if name is not None] if columns else []


def is_usual_header(cells: Sequence[str], columns: str | None) -> bool:
    """Whether a row names a source and a target, by their usual names or by those that the user gave."""
    given = dict(by_name(columns))
    cells = [cell for cell in set(cells) if given or not cell[:1].isdigit()]
    return all(
        _matching(cells, re.escape(squash(given[role])) if role in given else _USUAL[role])
        for role in ("source", "target")
    )


def paired(names: Sequence[str]) -> tuple[int, int] | None:
    """The two columns whose names form a pair, such as i and j, node1 and node2, or user_a and user_b."""
    keys = [squash(name) for name in names]
    candidates = list(_PAIRS)
    for name, key in zip(names, keys, strict=True):
        if len(key) > 1 and role_of(key[:-1]) is None and re.search(r"\D1$|[\W_][aAiI]$|[a-z]A$", name):
            candidates.append((key, key[:-1] + chr(ord(key[-1]) + 1)))
    found = [(keys.index(one), keys.index(other)) for one, other in candidates if {one, other} <= set(keys)]
    return found[0] if found else None


def assign_roles(
    names: Sequence[str] | None, width: int, columns: str | None, implied: Sequence[str] = (), skip: int = 0
) -> Roles:
    """The roles from `--columns`, else from the header, else from what the format implies.

    The first `skip` columns are an index, which positions do not count unless they start with `_`.
    """
    if positions := by_position(columns):
        while positions[-1] == IGNORE:
            positions.pop()
        if len(positions) > width:
            raise InputError(
                f"--columns lists {len(positions)} columns, but the data has {width}. "
                "Give one role for each column, or set --separator."
            )
        return _positional(
            positions, skip if positions[0] != IGNORE and len(positions) + skip <= width else 0
        )
    if names is not None:
        return _from_header(names, by_name(columns), skip)
    if columns:
        raise InputError("--columns names columns, but there is no header. List the roles by position.")
    if implied or width - skip == 2:
        return _positional((implied or ("source", "target"))[: width - skip], skip)
    example = "source,target,time" if width - skip == 3 else "source,target,weight,time"
    raise InputError(
        f"there are {width} columns and no header, so their roles are unknown. "
        f"Give them in order, such as --columns {example}, with _ for a column to ignore."
    )


def _positional(order: Sequence[str], skip: int) -> Roles:
    return {role: [skip + at for at, it in enumerate(order) if it == role] for role in ROLES if role in order}


def _from_header(names: Sequence[str], given: list[tuple[str, str]], skip: int) -> Roles:
    roles: Roles = {}
    for role, name in given:
        roles.setdefault(role, []).append(_find(names, name))
    taken = {index for positions in roles.values() for index in positions}
    free = ["" if index in taken else name for index, name in enumerate(names)]
    roles.pop(IGNORE, None)
    for role, pattern in _USUAL.items():
        if role in roles:
            continue
        found = _matching(free, f"{pattern}|{_START}" if role == "time" else pattern)
        if not found and role in _POSSIBLE:
            found = _matching(free, _POSSIBLE[role])
        found.sort(key=lambda index: "date" not in squash(names[index]))
        keys = [squash(names[index]) for index in found]
        date_and_clock = len(keys) == 2 and "date" in keys[0] and keys[0].replace("date", "time") == keys[1]
        if len(found) > 1 and not date_and_clock:
            raise ambiguity(role, [names[index] for index in found])
        if found:
            roles[role] = found
    if "source" not in roles and "target" not in roles:
        pair = paired(free) or ((skip, skip + 1) if len(names) - skip == 2 and not roles else None)
        roles |= {"source": [pair[0]], "target": [pair[1]]} if pair else {}
    for role in ("source", "target", "time")[: 3 if "end" in roles else 2]:
        if role not in roles:
            raise InputError(
                f"no column is known as the {role}; the columns are {_listed(names)}. "
                f"Name it with --columns {role}=NAME, "
                "or list the roles in order: --columns source,target,time."
            )
    return {role: roles[role] for role in ROLES if role in roles}


def with_key(roles: Roles, names: Sequence[str] | None, by: str | None) -> Roles:
    if by is None or "key" in roles:
        return roles
    if names is None:
        raise InputError("--by names a column, but there is no header. Give it the role key in --columns.")
    return roles | {"key": [_find(names, by, "--by")]}


def ambiguity(role: str, names: Sequence[str]) -> InputError:
    return InputError(
        f"the {role} is ambiguous: it could be any of the columns {_listed(names)}. "
        f"Choose one, such as --columns {role}={names[0] if names[0].isprintable() else 'NAME'}."
    )


def _find(names: Sequence[str], name: str, flag: str = "--columns") -> int:
    found = [index for index, other in enumerate(names) if other == name]
    found = found or _matching(names, re.escape(squash(name)))
    if len(found) != 1:
        count = "more than one" if found else "no"
        raise InputError(f"there is {count} column {name!r}; the columns are {_listed(names)}. Mend {flag}.")
    return found[0]


def _listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(repr(name[:40]) for name in names[:most]) + ", ..." * (len(names) > most)
