from typing import Any, final

version: str

@final
class Array:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> str: ...
    @property
    def readonly(self) -> bool: ...
    @property
    def device(self) -> str: ...
    def __len__(self) -> int: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __array__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

class Type:
    dtype: str
    rank: int
    is_const: bool

class Parameter:
    name: str
    type: Type

class Function:
    name: str
    parameters: list[Parameter]
    result: Type
    declaration: str
    def call(
        self, arguments: tuple[Any, ...], fast_math: bool, unchecked: bool, device: str | None, stream: Any, /
    ) -> Any: ...

class Module:
    functions: list[Function]
    contents: bytes

def array(values: Any) -> Array: ...
def compile(source: bytes, flags: list[bytes], /) -> Module: ...
def devices() -> list[str]: ...
def from_bytes(contents: bytes, /) -> Module: ...
def load(path: bytes, /) -> Module: ...
def sync() -> None: ...
