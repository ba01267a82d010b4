"""Python's values as the text that C interfaces take."""

import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from ferrule._errors import ArgumentError

Option: TypeAlias = str | int | os.PathLike[str] | Iterable[int] | None


def c_string(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ArgumentError(f"{text!r} holds a null character")
    return encoded


def settings(options: Mapping[str, Option]) -> dict[str, str]:
    """A plugin's options, less those that are None."""

    def text(value: Option) -> str:
        if isinstance(value, str | os.PathLike):
            return os.fsdecode(c_string(value))
        return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)

    return {text(name): text(x) for name, x in options.items() if x is not None}
