"""Modules, whose C++ functions are ordinary Python functions."""

import codecs
import keyword
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _core
from ._errors import CompileError

_OPTIONS = {"fast_math": False, "unchecked": False, "device": None, "stream": None}


class _Annotation(str):
    """A type in a signature, which help() shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _annotation(type_: _core.Type) -> _Annotation:
    if type_.rank == 0:
        return _Annotation(type_.dtype)
    return _Annotation(f"Array[{'const ' if type_.is_const else ''}{type_.dtype}, {type_.rank}]")


def _parameter_names(function: _core.Function) -> list[str]:
    """The C++ parameters and then the options. A name that Python reserves, or that is taken, gets an underscore."""
    names: list[str] = []
    for number, given in enumerate([*(parameter.name for parameter in function.parameters), *_OPTIONS], 1):
        name = given if given.isidentifier() else f"argument{number}"
        while keyword.iskeyword(name) or name in names:
            name += "_"
        names.append(name)
    return names


def _python_function(function: _core.Function) -> Callable[..., Any]:
    """A real function, so that the interpreter binds the keywords, and help() and editors find the signature."""
    count = len(function.parameters)
    arguments, options = "".join(f"p{number}, " for number in range(count)), ", ".join(_OPTIONS)
    made: Callable[..., Any] = eval(
        f"lambda {arguments}*, {options}: call({arguments}{options})",
        {"call": function.call, "__name__": "kernelc"},
    )
    # The names are the user's, so they go into the finished code, and never into source text.
    names = _parameter_names(function)
    made.__code__ = made.__code__.replace(co_varnames=tuple(names), co_name=function.name, co_filename="<kernelc>")
    made.__kwdefaults__ = dict(zip(names[count:], _OPTIONS.values()))
    made.__annotations__ = {name: _annotation(parameter.type) for name, parameter in zip(names, function.parameters)}
    made.__annotations__["return"] = _annotation(function.result)
    made.__qualname__ = function.name.replace("::", ".")
    made.__name__ = function.name.rpartition("::")[2]
    made.__doc__ = function.declaration
    return made


class _Namespace:
    """The functions and the namespaces in a C++ namespace, as attributes."""

    def __init__(self, functions: dict[str, Callable[..., Any]]) -> None:
        inner: dict[str, dict[str, Callable[..., Any]]] = {}
        for name, function in functions.items():
            first, _, rest = name.partition("::")
            if rest:
                inner.setdefault(first, {})[rest] = function
            else:
                vars(self)[name] = function
        vars(self).update({name: _Namespace(members) for name, members in inner.items()})

    def __getattr__(self, name: str) -> Any:
        names = ", ".join(vars(self))
        raise AttributeError(f"there is no function '{name}' that launches a kernel: there is {names}")


class Module(_Namespace):
    """The functions of a module, as `module.dense` or `module["layers::dense"]`. `bytes(module)` is its file."""

    __slots__ = ("__contents", "__functions")

    def __init__(self, contents: bytes) -> None:
        """Opens the contents of a module file."""
        self.__contents = contents
        self.__functions = {found.name: _python_function(found) for found in _core.from_bytes(contents).functions}
        super().__init__(self.__functions)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        return self.__functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__functions)

    def __bytes__(self) -> bytes:
        return self.__contents

    def __reduce__(self) -> tuple[type["Module"], tuple[bytes]]:
        return Module, (self.__contents,)

    def __repr__(self) -> str:
        return f"<kernelc.Module with {', '.join(self)}>"


def compile(source: str | os.PathLike[str], flags: Iterable[str] = ()) -> Module:
    """Compiles C++ text, or the file that a Path names, with `kernelc.hpp` already included.

    `flags` are those of `kernelc module`, such as "-DRADIUS=2". Raises CompileError.
    """
    if isinstance(flags, str):
        raise TypeError("flags must be a list of strings, not one string")
    words = [os.fsencode(flag) for flag in flags]
    if isinstance(source, str):
        return Module(_core.compile(source.encode(), words).contents)
    path = os.fsencode(source)
    with open(path, "rb") as file:
        text = file.read()
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CompileError(f"'{os.fsdecode(path)}' is in UTF-16: save it as UTF-8")
    quoted = b"".join(b"\\%03o" % byte for byte in path)
    text = b'#line 1 "%s"\n%s' % (quoted, text.removeprefix(codecs.BOM_UTF8))
    return Module(_core.compile(text, [b"-iquote" + os.path.dirname(os.path.abspath(path)), *words]).contents)


def load(path: str | os.PathLike[str]) -> Module:
    """Opens a file that `kernelc module` made. Raises ModuleError."""
    return Module(_core.load(os.fsencode(path)).contents)
