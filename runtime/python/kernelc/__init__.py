"""C++ kernels on the arrays of NumPy, PyTorch and other libraries, without a copy.

module = kernelc.compile(source)
y = module.dense(w, x, bias)
np.asarray(y)
"""

from ._core import Array, array, devices, sync
from ._core import version as __version__
from ._errors import (
    ArgumentError,
    ArithmeticError,
    BoundsError,
    CheckError,
    CompileError,
    DeviceError,
    Diagnostic,
    Error,
    ModuleError,
    ShapeError,
)
from ._module import Module, compile, load

__all__ = [
    "ArgumentError",
    "ArithmeticError",
    "Array",
    "BoundsError",
    "CheckError",
    "CompileError",
    "DeviceError",
    "Diagnostic",
    "Error",
    "Module",
    "ModuleError",
    "ShapeError",
    "__version__",
    "array",
    "compile",
    "devices",
    "load",
    "sync",
]
