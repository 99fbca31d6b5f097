"""The workloads that NumPy has a function for."""

from typing import Any

import numpy as np
from serve import serve


def axis_sum(rows: int, columns: int, axis: int, a: Any, out: Any) -> None:
    a.reshape(rows, columns).sum(axis, out=out)


def sort_floats(_: int, keys: Any, out: Any) -> None:
    out[:] = keys
    out.sort()


if __name__ == "__main__":
    serve(np.__version__, {"axis_sum": axis_sum, "sort_floats": sort_floats})
