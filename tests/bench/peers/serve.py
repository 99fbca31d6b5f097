"""Answers the commands of tests/bench/python.cpp, for a peer that is written in Python."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np


def serve(description: str, workloads: dict[str, Callable[..., Any]], own: Callable[[Any], Any] = np.asarray) -> None:
    """`own` makes the peer's kind of array. What a workload returns takes the place of its last argument."""
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    arguments: list[Any] = []
    answer = description
    while True:
        sink.write(f"{answer}\n".encode())
        sink.flush()
        answer = "done"
        match source.readline().decode().split():
            case ["has", name]:
                answer = str(name in workloads)
            case ["clear"]:
                arguments = []
            case ["int", value]:
                arguments.append(int(value))
            case ["float", value]:
                arguments.append(np.float32(value))
            case ["array", dtype, size]:
                arguments.append(own(np.frombuffer(source.read(int(size)), dtype).copy()))
            case ["fetch", index]:
                sink.write(np.asarray(arguments[int(index)]).tobytes())
            case ["run", name]:
                if (result := workloads[name](*arguments)) is not None:
                    arguments[-1] = result
            case _:
                return
