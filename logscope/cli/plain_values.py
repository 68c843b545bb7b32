"""Newer releases of typer check every value with pydantic, which takes a tenth of a small log's time to import.

Text, paths that it would accept and options that were not given go round it. Numbers and choices do not.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Final, get_type_hints

from typer.core import TyperCommand, TyperGroup

_PLAIN_TYPES: Final[dict[object, type]] = {
    annotation: plain
    for plain, listed in ((str, list[str]), (Path, list[Path]))
    for annotation in (plain, plain | None, listed, listed | None)
}


class PlainValuesCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _spare_plain_values(self, ctx)
        return super().parse_args(ctx, args)


class PlainValuesGroup(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _spare_plain_values(self, ctx)
        return super().parse_args(ctx, args)


def _spare_plain_values(command: Any, ctx: Any) -> None:
    annotations = get_type_hints(command.callback)
    for parameter in command.get_params(ctx):
        # A release of typer that works otherwise is left to itself.
        if hasattr(parameter, "get_runtime_param") and hasattr(parameter, "process_value"):
            plain = _PLAIN_TYPES.get(annotations.get(parameter.name))
            parameter.process_value = partial(_process, parameter, plain, parameter.process_value)


def _process(parameter: Any, plain: type | None, checked: Callable[..., Any], ctx: Any, value: Any) -> Any:
    if plain and isinstance(value, str) and _is_accepted(plain, value):
        value = plain(value)
    elif plain and isinstance(value, list | tuple) and value and all(_is_accepted(plain, item) for item in value):
        value = [plain(item) for item in value]
    elif value is not None or parameter.required:
        return checked(ctx, value)
    return parameter.callback(ctx, parameter, value) if parameter.callback else value


def _is_accepted(plain: type, text: str) -> bool:
    """typer refuses a path that exists and cannot be read."""
    return plain is str or not os.path.exists(Path(text)) or os.access(Path(text), os.R_OK)  # noqa: PTH110
