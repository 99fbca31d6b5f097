"""The problems of tests/bench/derivatives.cpp, for an array library `xp` that is jax.numpy or torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Array = Any


@dataclass
class Problems:
    xp: Any
    logsumexp: Callable[[Array, int], Array]
    sigmoid: Callable[[Array], Array]
    scan: Callable[..., tuple[Any, Array]]  # As jax.lax.scan.

    def lse(self, x: Array, data: Array) -> Array:
        return self.logsumexp(x, 0)

    def ode(self, steps: int, x: Array, data: Array) -> Array:
        h = 2 / steps

        def slope(y: Array) -> Array:
            return self.xp.concatenate([x[:1], x[1:] * y[:-1]])

        def step(y: Array, _: Array) -> tuple[Array, Array]:
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + h / 2 * k2)
            k4 = slope(y + h * k3)
            return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), data

        return self.scan(step, self.xp.zeros_like(x), self.xp.arange(steps))[0].sum()

    def lstm(self, layers: int, width: int, x: Array, data: Array) -> Array:
        w, ends, s = (
            x[: -3 * width].reshape(layers, 8, width),
            x[-3 * width :].reshape(3, width),
            data.reshape(-1, width),
        )
        weights = [list(layer) for layer in w]

        def step(state: list[tuple[Array, Array]], value: Array) -> tuple[list[tuple[Array, Array]], Array]:
            following = []
            for (h, c), v in zip(state, weights):
                c = c * self.sigmoid(value * v[0] + v[4]) + self.sigmoid(h * v[1] + v[5]) * self.xp.tanh(
                    h * v[3] + v[7]
                )
                value = self.sigmoid(value * v[2] + v[6]) * self.xp.tanh(c)
                following.append((value, c))
            return following, value

        zeros = self.xp.zeros_like(ends[0])
        y = self.scan(step, [(zeros, zeros)] * layers, s[:-1] * ends[0])[1] * ends[1] + ends[2]
        return -(s[1:] * (y - self.xp.log(2 + self.xp.exp(y).sum(1))[:, None])).mean()

    def gmm(self, d: int, k: int, x: Array, data: Array) -> Array:
        xp, points = self.xp, data.reshape(-1, d)
        alpha, means, given = x[:k], x[k : k + k * d].reshape(k, d), x[k + k * d :].reshape(k, d, d)
        diagonal = xp.diagonal(given, 0, 1, 2)
        q = xp.tril(given, -1) + xp.exp(diagonal)[:, :, None] * xp.eye(d)
        rows = xp.einsum("crj,cij->cir", q, points[None] - means[:, None])
        beta = (alpha + diagonal.sum(1))[:, None] - (rows * rows).sum(2) / 2
        return self.logsumexp(beta, 0).sum() - len(points) * self.logsumexp(alpha, 0) - (q * q).sum() / 2

    def observations(self, cameras: int, points: int, x: Array) -> Array:
        weights = x[11 * cameras + 3 * points :]
        i = self.xp.arange(len(weights))
        c, p = x[: 11 * cameras].reshape(-1, 11), x[11 * cameras : 11 * cameras + 3 * points].reshape(-1, 3)
        return self.xp.concatenate([c[i % cameras], p[i % points], weights[:, None]], 1)

    def reprojection_error(self, o: Array, feature: Array) -> Array:
        xp, v = self.xp, o[11:14] - o[3:6]
        angle = xp.sqrt((o[:3] * o[:3]).sum())
        axis = o[:3] / angle
        y = v * xp.cos(angle) + xp.linalg.cross(axis, v) * xp.sin(angle) + axis * (axis * v).sum() * (1 - xp.cos(angle))
        y = xp.where(angle != 0, y, v + xp.linalg.cross(o[:3], v))
        p = y[:2] / y[2]
        r = (p * p).sum()
        return o[14] * (o[6] * (1 + o[9] * r + o[10] * r * r) * p + o[7:9] - feature)
