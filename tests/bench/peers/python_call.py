"""Prints a line for each round: the milliseconds of a saxpy of 64 floats, through kernelc and then through Numba."""

import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numba_peer import saxpy

SOURCE = """
void saxpy(int n, float a, kc::Array<const float> x, kc::Array<float> y) {
  kc::parallel_for(n, [=](int i) { y[i] = a * x[i] + y[i]; }, {.fast_math = true});
}
"""


def milliseconds(function: Callable[..., None]) -> float:
    x, y, calls = np.ones(64, np.float32), np.zeros(64, np.float32), 10_000
    time.sleep(0.05)  # The other's workers go to sleep.
    function(64, 1.0, x, y)
    seconds = timeit.timeit(lambda: function(64, 1.0, x, y), number=calls)
    assert (y == calls + 1).all()
    return 1000 * seconds / calls


def main() -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
    import kernelc

    ours = kernelc.compile(SOURCE).saxpy
    for _ in range(11):
        print(milliseconds(ours), milliseconds(saxpy))


if __name__ == "__main__":
    main()
