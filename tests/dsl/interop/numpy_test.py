"""numpy_test.py BRIDGE: exchanges tensors and files between NumPy and kernelc."""

import ctypes
import io
import itertools
import sys
import tempfile
import unittest
import weakref
from pathlib import Path
from typing import Any

import numpy as np

bridge = ctypes.PyDLL(sys.argv.pop(1))
for function in (bridge.copy_npy, bridge.keep, bridge.keep_new, bridge.add_position):
    function.restype = ctypes.c_char_p

python = ctypes.pythonapi
python.PyCapsule_GetPointer.restype = ctypes.c_void_p
python.PyCapsule_New.restype = ctypes.py_object
FRESH, USED = b"dltensor", b"used_dltensor"


def keep(array: Any) -> Any:
    capsule = ctypes.py_object(array.__dlpack__())
    error = bridge.keep(ctypes.c_void_p(python.PyCapsule_GetPointer(capsule, FRESH)))
    if not error:
        python.PyCapsule_SetName(capsule, USED)
    return error


class Exported:
    def __dlpack__(self, stream: None = None) -> Any:
        tensor = ctypes.c_void_p()
        assert bridge.keep_new(ctypes.byref(tensor)) is None
        return python.PyCapsule_New(tensor, FRESH, None)


class DLPack(unittest.TestCase):
    def test_a_kernel_writes_numpys_memory(self) -> None:
        for index in (np.s_[:, :], np.s_[1:5:2, ::-1], np.s_[2:3, 1::3], np.s_[:0, :]):
            for order in (np.ascontiguousarray, np.asfortranarray):
                whole = order(np.arange(42, dtype=np.float32).reshape(6, 7))
                expected = whole.copy()
                rows, columns = np.indices(whole[index].shape)
                expected[index] += 10 * rows + columns
                self.assertIsNone(keep(whole[index]))
                self.assertIsNone(bridge.add_position())
                np.testing.assert_array_equal(whole, expected)

    def test_an_array_keeps_numpys_alive(self) -> None:
        array = np.zeros((2, 2), np.float32)
        watch = weakref.ref(array)
        keep(array)
        del array
        self.assertIsNotNone(watch())
        bridge.keep(None)
        self.assertIsNone(watch())

    def test_a_wrong_type_is_named(self) -> None:
        self.assertIn(b"holds float64, not float32", keep(np.zeros((2, 2))))

    def test_numpy_sees_what_a_kernel_writes(self) -> None:
        exported: Any = Exported()
        view = np.from_dlpack(exported)
        self.assertIsNone(bridge.add_position())
        bridge.keep(None)
        self.assertEqual(view.tolist(), [[3, 13, 23], [1, 11, 21]])


class Files(unittest.TestCase):
    def copy(self, array: Any, version: Any = None) -> Any:
        """What kernelc saves after it has loaded the array, or its error."""
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "in.npy"), Path(folder, "out.npy")
            with source.open("wb") as file:
                writer: Any = np.lib.format.write_array
                writer(file, array, version)
            return bridge.copy_npy(bytes(source), bytes(target)) or target.read_bytes()

    def test_every_form_comes_back_as_numpy_would_save_it(self) -> None:
        types = ("b1", "i1", "u2", "i8", "f2", "f4", "f8", "c8", "c16")
        shapes = ((), (0,), (5,), (2, 3, 4), (3, 0, 2), (1, 70, 1))
        random = np.random.default_rng(1)
        for kind, shape, ends, major, fortran in itertools.product(types, shapes, "<>", (1, 2, 3), (False, True)):
            with self.subTest(kind=kind, shape=shape, ends=ends, major=major, fortran=fortran):
                values = np.array(random.uniform(0, 100, shape) * random.integers(0, 2, shape))
                values = np.array(values * (1 + 2j) if kind[0] == "c" else values, kind)
                expected = io.BytesIO()
                np.save(expected, np.atleast_1d(values))
                stored = values.astype(ends + kind, order="F" if fortran else "C")
                self.assertEqual(self.copy(stored, (major, 0)), expected.getvalue())

    def test_what_is_not_numbers_is_named(self) -> None:
        self.assertIn(b"records", self.copy(np.zeros(2, [("\u03b1", "f4")]), (3, 0)))
        self.assertIn(b"Python objects", self.copy(np.array([None])))
        self.assertIn(b"strings", self.copy(np.array(["a"])))
        self.assertIn(b"dates", self.copy(np.zeros(1, "datetime64[s]")))
        self.assertIn(b"its dtype is int32, not float32", self.copy(np.zeros(1, "i4")))


unittest.main()
