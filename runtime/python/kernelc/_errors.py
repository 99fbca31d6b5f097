"""kernelc's exceptions. Where Python has one for the same mistake, ours derives from it too."""

import re
from typing import NamedTuple

_PLACE = re.compile(r"(.+?):(\d+): ")
_DIAGNOSTIC = re.compile(r"^(\S.*?):(\d+):(\d+): (?:fatal )?(error|warning|note): (.*)$", re.MULTILINE)


class Diagnostic(NamedTuple):
    """One message of the compiler. Its severity is "error", "warning" or "note"."""

    file: str
    line: int
    column: int
    severity: str
    message: str


class Error(RuntimeError):
    """The base of kernelc's exceptions."""

    def _place(self) -> tuple[str, int] | tuple[None, None]:
        found = _PLACE.match(str(self))
        return (found[1], int(found[2])) if found else (None, None)

    @property
    def file(self) -> str | None:
        """The C++ file at fault, if there is one."""
        return self._place()[0]

    @property
    def line(self) -> int | None:
        """The line in that file."""
        return self._place()[1]


class BoundsError(Error, IndexError):
    """An index, a slice or a pointer reached outside its array."""


class ShapeError(Error, ValueError):
    """Shapes disagree, or a launch is past a limit."""


class ArithmeticError(Error, ZeroDivisionError):
    """An integer was divided by zero."""


class CheckError(Error):
    """An assertion failed in a kernel, or the C++ standard library would have thrown there."""


class DeviceError(Error):
    """A device is missing, has failed, or is out of memory."""


class ModuleError(Error):
    """A module cannot be read."""


class ArgumentError(ModuleError, TypeError):
    """An argument does not fit its parameter."""


class CompileError(Error):
    """The source has errors. The message is the compiler's whole output."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The compiler's messages, in order."""
        return [
            Diagnostic(file, int(line), int(column), severity, message)
            for file, line, column, severity, message in _DIAGNOSTIC.findall(str(self))
        ]

    def _place(self) -> tuple[str, int] | tuple[None, None]:
        errors = [(found.file, found.line) for found in self.diagnostics if found.severity == "error"]
        return errors[0] if errors else super()._place()


for _class in (Diagnostic, Error, ArgumentError, *Error.__subclasses__()):
    _class.__module__ = "kernelc"  # Tracebacks then show the public name.
