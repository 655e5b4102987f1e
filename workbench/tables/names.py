"""Matching column names and levels as a person would, and listing them in messages."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property

from problems.errors import InputError, listed

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")
# A comma before three digits may be either mark, so that is not taken for a number.
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(e[-+]?\d{1,3})?")


def tidy(text: str) -> str:
    """The text as it looks: on one line, without padding or control codes."""
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    text = " ".join(text.split())
    # A space after the separator hides the quotes from the CSV parser.
    return text[1:-1].strip() if text.count('"') == 2 and text[0] == text[-1] == '"' else text


def level_key(text: str) -> str:
    """Equal for two spellings of one level: `Male`, ` male` and `MALE.`, or `2` and `2.0`."""
    folded = unicodedata.normalize("NFKC", tidy(text)).casefold().replace("\u2019", "'")
    return re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", folded)


def value_key(text: str) -> Decimal | str:
    """Equal for two ways to write one value: `01.50` and `1.5`, `TRUE` and `1`, a day and 0:00."""
    key = level_key(text)
    key = {"false": "0", "true": "1"}.get(key, key).removesuffix(" 00:00:00")
    return Decimal(key.replace(",", ".")) if _NUMBER.fullmatch(key) else key


def name_key(text: str) -> str:
    """Equal for two spellings of one column name: `Body Mass` and `body_mass`."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().replace(" ", "").replace("_", "")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


class NameIndex:
    """Finds a column by its exact name or, failing that, by another spelling of it."""

    def __init__(
        self, names: Sequence[str], advice: str = "", key: Callable[[str], str] = name_key
    ) -> None:
        self._positions = {name: position for position, name in enumerate(names)}
        self._advice, self._key = advice, key

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self._positions:
            spellings[self._key(name)].append(name)
        return spellings

    def matches(self, name: str) -> list[str]:
        return [name] if name in self._positions else self._spellings.get(self._key(name), [])

    def position(self, name: str, role: str) -> int:
        """`role` says who asks, as in "for --target"."""
        matches = self.matches(name)
        if len(matches) == 1:
            return self._positions[matches[0]]
        if matches := matches or self.matches(f"{name}.1") + self.matches(f"{name}.2"):
            raise InputError(
                f"{quoted(name)} {role} could be any of the columns "
                f"{listed(map(quoted, matches))}. Give one of these names exactly, and use "
                "--drop on the others if they should not be predictors."
            )
        close = difflib.get_close_matches(name, self._positions, n=1)
        guess = f" Did you mean {quoted(close[0])}?" if close else ""
        raise InputError(
            f"There is no column {quoted(name)} {role}.{guess} "
            f"The columns are {listed(map(quoted, self._positions), 25)}. {self._advice}".strip()
        )

    def positions(self, names: Iterable[str], role: str) -> list[int]:
        """Each entry is a name, or several names joined by commas."""
        return [
            self.position(name, role)
            for entry in names
            for name in ([entry] if self.matches(entry) else entry.split(","))
        ]
