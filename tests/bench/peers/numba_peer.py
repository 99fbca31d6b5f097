"""The workloads in Numba."""

import math
from typing import Any

import numba
import numpy as np
from numba import prange
from numba.core.codegen import get_host_cpu_features
from serve import serve

# On Intel's CPUs, LLVM keeps to 256 of the 512 bits unless it is told otherwise.
numba.config.CPU_FEATURES = get_host_cpu_features() + ",-prefer-256-bit"

Array = Any
f32 = np.float32
kernel = numba.njit(parallel=True, fastmath=True, error_model="numpy")
helper = numba.njit(fastmath=True, error_model="numpy", inline="always")


@kernel
def saxpy(n: int, a: float, x: Array, y: Array) -> None:
    for i in prange(n):
        y[i] = a * x[i] + y[i]


@kernel
def dot(n: int, x: Array, y: Array, result: Array) -> None:
    total = f32(0)
    for i in prange(n):
        total += x[i] * y[i]
    result[0] = total


@kernel
def add_column(batches: int, rows: int, columns: int, a: Array, v: Array, beta: float, c: Array) -> None:
    source, target = a.reshape(batches * rows, columns), c.reshape(batches * rows, columns)
    for row in prange(batches * rows):
        added = v[row % rows] * beta
        for k in range(columns):
            target[row, k] = source[row, k] + added


@kernel
def dense(rows: int, columns: int, w: Array, x: Array, bias: Array, out: Array) -> None:
    matrix = w.reshape(rows, columns)
    for i in prange(rows):
        total = bias[i]
        for k in range(columns):
            total += matrix[i, k] * x[k]
        out[i] = total


@kernel
def matmul(n: int, a: Array, b: Array, c: Array) -> None:
    left, right, product = a.reshape(n, n), b.reshape(n, n), c.reshape(n, n)
    for i in prange(n):
        for j in range(n):
            total = f32(0)
            for k in range(n):
                total += left[i, k] * right[k, j]
            product[i, j] = total


@kernel
def pack_lhs(rows: int, columns: int, a: Array, out: Array) -> None:
    down, across = (rows + 7) // 8 * 2, (columns + 3) // 4
    matrix, packed = a.reshape(rows, columns), out.reshape(down // 2, across * 32)
    for y in prange(down):
        for x in range(across):
            for r in range(4):
                for c in range(4):
                    m, k = 4 * y + r, 4 * x + c
                    inside = m < rows and k < columns
                    packed[y // 2, 32 * x + 16 * (y % 2) + 4 * r + c] = matrix[m, k] if inside else f32(0)


@kernel
def blur(n: int, weights: Array, image: Array, out: Array) -> None:
    taps, source, target = weights.reshape(5, 5), image.reshape(n, n), out.reshape(n, n)
    for y in prange(n):
        for x in range(n):
            total = f32(0)
            for dy in range(5):
                for dx in range(5):
                    total += taps[dy, dx] * source[min(max(y + dy - 2, 0), n - 1), min(max(x + dx - 2, 0), n - 1)]
            target[y, x] = total


@kernel
def mandelbrot(height: int, width: int, max_steps: int, steps: Array) -> None:
    dx, dy = f32(3 / width), f32(3 / height)
    for y in prange(height):
        for x in range(width):
            cr, ci = f32(-2) + f32(x) * dx, f32(-1.5) + f32(y) * dy
            zr, zi, step = f32(0), f32(0), 0
            while step < max_steps and zr * zr + zi * zi <= f32(4):
                zr, zi = zr * zr - zi * zi + cr, f32(2) * zr * zi + ci
                step += 1
            steps[y * width + x] = step


@helper
def normal_below(d: Any) -> Any:
    k = f32(1) / (f32(1) + f32(0.2316419) * abs(d))
    series = f32(-0.356563782) + k * (f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429)))
    tail = f32(0.39894228) * math.exp(f32(-0.5) * d * d) * k * (f32(0.31938153) + k * series)
    return f32(1) - tail if d > 0 else tail


@kernel
def black_scholes(
    n: int, rate: float, volatility: float, price: Array, strike: Array, years: Array, call: Array, put: Array
) -> None:
    for i in prange(n):
        spread, due = volatility * math.sqrt(years[i]), strike[i] * math.exp(-rate * years[i])
        d = (math.log(price[i] / strike[i]) + (rate + f32(0.5) * volatility * volatility) * years[i]) / spread
        first, second = normal_below(d), normal_below(d - spread)
        call[i] = price[i] * first - due * second
        put[i] = due * (f32(1) - second) - price[i] * (f32(1) - first)


@kernel
def nbody(n: int, x: Array, y: Array, z: Array, mass: Array, out: Array) -> None:
    for i in prange(n):
        ax, ay, az = f32(0), f32(0), f32(0)
        for j in range(n):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            near = f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            pull = mass[j] * near * near * near
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        out[i], out[n + i], out[2 * n + i] = ax, ay, az


WORKLOADS = {
    f.__name__: f for f in (saxpy, dot, add_column, dense, matmul, pack_lhs, blur, mandelbrot, black_scholes, nbody)
}


if __name__ == "__main__":
    serve(f"{numba.__version__}, parallel and fastmath", WORKLOADS)
