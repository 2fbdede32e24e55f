"""Errors whose message is meant for the user, and is shown without a traceback."""


class PerflakeError(Exception):
    """Something could not be done. The message says why, and what to do next."""


class UsageError(PerflakeError):
    """The request itself is wrong, whatever the lake holds."""


class NothingToCompare(PerflakeError):
    """A question found no data to judge. A gate must neither pass nor call that a regression."""


class Regression(PerflakeError):
    """Something got slower, and the caller has asked to fail on that."""


class BadFile(PerflakeError):
    """A file cannot be read safely. The caller knows its name and puts it in front."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause if line is None else f"line {line}: {cause}")


class UnknownFormat(BadFile):
    """No reader recognises the file: skipped inside a folder, refused when asked for by name."""


class Damaged(PerflakeError):
    """A file of the lake is missing, or is not what was written."""

    advice = "Run `perflake verify --repair`."

    def __init__(self, address: str, problem: str) -> None:
        super().__init__(f"{address} {problem}. {self.advice}")
        self.problem = problem


class Lost(Damaged):
    """A raw file is missing, and someone has accepted that."""

    advice = "Its loss was accepted, so only the rows that were read from it remain."


class StoreError(PerflakeError, OSError):
    """The lake's folder or bucket did not do what it was asked."""


class PerflakeWarning(UserWarning):
    """An answer was given, but could mislead whoever does not know this."""
