"""Adds the inner quotes that Hydra's grammar needs around paths and column names."""

import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

# By the last part of the key. Their values are text, even if they look like 1e3 or true.
_FOLDERS = {"dir", "subdir", "submitit_folder"}
_COLUMN = {"cause", "effect", "column", "station", "offset", "sheet"}
_COLUMN_LISTS = {"time", "proxies", "controls", "categorical", "log"}
_TEXT = _FOLDERS | _COLUMN | _COLUMN_LISTS | {"path"}

_FUNCTION = re.compile(r"(choice|range|interval|glob|sort|shuffle|tag|int|float|str|bool)\(.*\)")
_QUOTED = re.compile(r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*\"""")
_ESCAPED = re.compile(r"\\[ ()\[\]{}:=,]")
_BARE = re.compile(r"[\w/+.$%*@?|: -]*", re.ASCII)  # what Hydra reads without quotes
_NOT_TEXT = re.compile(r"[+-]?([\d_.]+(e[+-]?[\d_]+)?|inf|nan)|true|false", re.IGNORECASE)


def quote_override(override: str, sweeping: bool) -> str:
    key, equals, value = override.partition("=")
    name = key.rpartition(".")[2]
    if not equals or _QUOTED.fullmatch(value):
        return override
    if name in _FOLDERS:  # never a list or a sweep
        return f"{key}={_quote_text(value, name)}"
    if _FUNCTION.fullmatch(value):
        return override
    if name in _COLUMN and not sweeping and ", " in value:
        return f"{key}={_quote_text(value, name)}"  # as in "temperature, daily mean"
    return f"{key}={_quote_items(value, name)}"


def _quote_items(text: str, name: str) -> str:
    items = _split(text)
    if name == "path":
        items = _rejoin_files(items)
    return ",".join(_quote_item(item.strip(), name) for item in items)


def _quote_item(item: str, name: str) -> str:
    if _QUOTED.fullmatch(item):
        return item
    if item.startswith("{") and item.endswith("}") and name not in _TEXT:
        entries = (entry.partition(":") for entry in _split(item[1:-1]))
        quoted = (key + colon + _quote_value(value.strip()) for key, colon, value in entries)
        return f"{{{','.join(quoted)}}}"
    is_list = item.startswith("[") and item.endswith("]") and _is_balanced(item[1:-1], "[", "]")
    if is_list and not (name == "path" and _exists(item)):
        return f"[{_quote_items(item[1:-1], name)}]"
    return _quote_text(item, name)


def _quote_value(value: str) -> str:
    """A label such as 3_1 or 1.10 is not the number that Hydra would make of it."""
    return value if re.fullmatch(r"-?[1-9]\d*|0", value) else _quote_item(value, "column")


def _quote_text(text: str, name: str) -> str:
    if name == "path":
        text = os.path.expanduser(text)
    misread = name in _TEXT and _NOT_TEXT.fullmatch(text)
    if _ESCAPED.search(text) or (_BARE.fullmatch(text) and not misread):
        return text
    return QuotedString(text, Quote.double).with_quotes()


def _is_balanced(text: str, opening: str, closing: str) -> bool:
    depth = 0
    for character in _QUOTED.sub("", text):
        depth += (character in opening) - (character in closing)
        if depth < 0:
            return False
    return depth == 0


def _split(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes, and not escaped."""
    pieces, items = text.split(","), []
    while pieces:
        joined = (",".join(pieces[:count]) for count in range(1, len(pieces) + 1))
        item = next((item for item in joined if _is_whole(item.strip())), pieces[0])
        items.append(item)
        del pieces[: item.count(",") + 1]
    return items


def _is_whole(item: str) -> bool:
    if item.startswith(("'", '"')):
        return bool(_QUOTED.fullmatch(item))
    if item.startswith("["):  # a list, in whose names other brackets need not pair up
        return _is_balanced(item, "[", "]")
    return _is_balanced(item, "([{", ")]}") and not item.endswith("\\")


def _rejoin_files(items: list[str]) -> list[str]:
    """Undo the split at a comma that belongs to the name of a file on disk."""
    paths = []
    while items:
        counts = range(1, min(len(items), 8) + 1)
        count = next((n for n in counts if _exists(",".join(items[:n]).strip())), 1)
        paths.append(",".join(items[:count]))
        items = items[count:]
    return paths


def _exists(path: str) -> bool:
    return os.path.isfile(os.path.expanduser(path))
