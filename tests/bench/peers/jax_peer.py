"""The derivatives in JAX, under jit. Its arguments and its result stay in its own arrays."""

from collections.abc import Callable
from typing import Any

import jax
from derivatives import Problems
from serve import serve

jax.config.update("jax_enable_x64", True)
problems = Problems(jax.numpy, jax.nn.logsumexp, jax.nn.sigmoid, jax.lax.scan)


def ba(cameras: int, points: int, x: Any, data: Any) -> Any:
    blocks = jax.vmap(jax.jacrev(problems.reprojection_error))
    return blocks(problems.observations(cameras, points, x), data.reshape(-1, 2))


def workload(function: Callable[..., Any], sizes: int, is_gradient: bool = True) -> Callable[..., Any]:
    compiled = jax.jit(jax.grad(function, sizes) if is_gradient else function, static_argnums=range(sizes))
    return lambda *arguments: compiled(*arguments[:-1]).block_until_ready()


if __name__ == "__main__":
    sizes = {"lse": 0, "ode": 1, "lstm": 2, "gmm": 2}
    workloads = {name: workload(getattr(problems, name), count) for name, count in sizes.items()}
    serve(f"{jax.__version__}, under jit", workloads | {"ba": workload(ba, 2, False)}, jax.device_put)
