"""The derivatives in PyTorch."""

from collections.abc import Callable
from typing import Any

import torch
from derivatives import Problems
from serve import serve

torch.set_default_dtype(torch.float64)


def scan(step: Callable[[Any, Any], tuple[Any, Any]], state: Any, inputs: Any) -> tuple[Any, Any]:
    outputs = []
    for value in inputs:
        state, output = step(state, value)
        outputs.append(output)
    return state, torch.stack(outputs)


problems = Problems(torch, torch.logsumexp, torch.sigmoid, scan)


def gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        *sizes, x, data, _ = arguments
        x = x.detach().requires_grad_()
        return torch.autograd.grad(function(*sizes, x, data), x)[0]

    return run


def ba(cameras: int, points: int, x: Any, data: Any, _: Any) -> Any:
    blocks = torch.func.vmap(torch.func.jacrev(problems.reprojection_error))
    return blocks(problems.observations(cameras, points, x), data.reshape(-1, 2))


if __name__ == "__main__":
    workloads = {name: gradient(getattr(problems, name)) for name in ("lse", "ode", "lstm", "gmm")}
    serve(f"{torch.__version__}, {torch.get_num_threads()} threads", workloads | {"ba": ba}, torch.from_numpy)
