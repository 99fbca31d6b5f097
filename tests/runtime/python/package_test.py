"""The package `kernelc`, on the default device. The tests of PyTorch run where it is installed."""

import ctypes
import gc
import hashlib
import importlib.util
import inspect
import os
import pickle
import pydoc
import subprocess
import sys
import tempfile
import threading
import unittest
import weakref
from pathlib import Path

import numpy as np

import extension
import kernelc

KERNELS = Path(__file__).with_name("kernels.cpp")
m = kernelc.compile(KERNELS)
on_gpu = os.environ.get("KERNELC_DEVICE") == "cuda"
equal = np.testing.assert_array_equal


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def line_of(text):
    return next(number for number, line in enumerate(KERNELS.read_text().splitlines(), 1) if text in line)


class Tensor:
    """Offers an array by DLPack alone, and notes how it was asked."""

    def __init__(self, array):
        self.array, self.asked = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **keywords):
        self.asked.append(keywords)
        return self.array.__dlpack__(**keywords)


class Calls(unittest.TestCase):
    def test_by_position_and_keyword(self):
        w, x, bias = floats(2, 3), floats(3), floats(2)
        equal(m.dense(w, x, bias), w @ x + bias)
        equal(m.dense(bias=bias, x=x, w=w, fast_math=True, unchecked=True, device="interpreter"), w @ x + bias)
        with self.assertRaisesRegex(TypeError, "missing 1 required positional argument: 'bias'"):
            m.dense(w, x)
        with self.assertRaisesRegex(kernelc.DeviceError, "tpu"):
            m.dense(w, x, bias, device="tpu")
        with self.assertRaisesRegex(kernelc.ArgumentError, "'fast_math' must be a bool, not '"):
            m.dense(w, x, bias, fast_math="no")

    def test_names_that_python_cannot_use_are_changed(self):
        function = m.maths.scaled_sum
        self.assertIs(function, m["maths::scaled_sum"])
        names = ["z", "lambda_", "device", "argument4", "fast_math", "unchecked", "device_", "stream"]
        self.assertEqual(list(inspect.signature(function).parameters), names)
        self.assertEqual(function(np.array([1, 2j]), lambda_=1j, device=np.True_, argument4=2**64 - 1), -2 + 1j)

    def test_help_shows_the_signature(self):
        self.assertIn(
            "divide(x: Array[const int32, 1], by: int8, *, fast_math=False", pydoc.plain(pydoc.render_doc(m.divide))
        )
        with self.assertRaisesRegex(AttributeError, "no function 'dens'.*dense"):
            m.dens()

    def test_numbers_convert_only_where_nothing_is_lost(self):
        x = np.array([6, 9], np.int32)
        equal(m.divide(x, np.uint64(3)), [2, 3])
        for by, cause in [
            (300, "is 300, which"),
            (2**70, "too large"),
            (3.0, "'float'"),
            (True, "'bool'"),
            (x, "1-d int32 array"),
        ]:
            with self.assertRaisesRegex(kernelc.ArgumentError, f"argument 2 of 'divide', 'by', .*{cause}"):
                m.divide(x, by)

    def test_an_array_that_does_not_fit_is_named(self):
        frozen = floats(2, 2)
        frozen.flags.writeable = False
        fields = np.zeros((2, 2), [("a", "f4"), ("b", "i2")])
        for array, cause in [
            (np.zeros((2, 2)), "is a 2-d float64 array, where a 2-d float32 array is needed"),
            (Tensor(np.zeros((2, 2), np.int8)), "is a 2-d int8 array"),
            (floats(4), "is a 1-d float32 array"),
            (frozen, "is read-only"),
            (m.flipped(floats(2, 2)), "is read-only"),
            (Tensor(m.flipped(floats(2, 2))), "is read-only"),
            ([[1.0]], "is of type 'list'"),
            (np.zeros((2, 2), ">f4"), "holds big-endian numbers"),
            (np.zeros((2, 2), object), "holds Python objects"),
            (np.zeros((2, 2), "datetime64[s]"), "cannot be shared"),
            (fields["a"], "has a stride of 12 bytes|has a stride of 6 bytes"),
            (np.zeros(17, np.uint8)[1:].view(np.float32).reshape(2, 2), "is not aligned to 4 bytes"),
            (np.lib.stride_tricks.as_strided(floats(2), (2, 2), (0, 4)), "cannot be shared: .*overlap"),
        ]:
            with (
                self.subTest(cause),
                self.assertRaisesRegex(TypeError, f"argument 1 of 'add_position', 'a', ({cause})"),
            ):
                m.add_position(array)

    def test_structs_are_structured_dtypes(self):
        particle = np.dtype([("position", "f4"), ("Old", "i4")])
        older = m.age(np.array([(1, 2), (3, 4)], particle)[::-1], np.array((0.5, 1), particle))
        self.assertEqual(np.asarray(older).view(particle).tolist(), [(3.5, 5), (1.5, 3)])
        with self.assertRaisesRegex(kernelc.ArgumentError, "float64 array, where a 1-d array of 8-byte records"):
            m.age(np.zeros(2), bytes(8))

    def test_a_fault_has_its_file_and_line(self):
        with self.assertRaises(IndexError) as raised:
            m.dense(floats(2, 3), floats(2), floats(2))
        self.assertIsInstance(raised.exception, kernelc.BoundsError)
        self.assertEqual((raised.exception.file, raised.exception.line), (str(KERNELS), line_of("* x[k]")))
        with self.assertRaises(ZeroDivisionError) as raised:
            m.divide(np.ones(1, np.int32), 0)
        self.assertEqual(raised.exception.line, line_of("/ by"))
        with self.assertRaises(kernelc.ShapeError):
            m.shift(floats(2), floats(3))

    @unittest.skipIf(on_gpu, "a GPU works on a copy of the flags")
    def test_other_threads_run_meanwhile(self):
        flags = np.zeros(2, np.int32)
        thread = threading.Thread(target=m.meet, args=(flags,))
        thread.start()
        while not flags[0]:
            pass
        flags[1] = 1
        thread.join(60)
        self.assertFalse(thread.is_alive())

    def test_the_interpreter_ends_cleanly_with_calls_and_arrays_in_use(self):
        program = f"""
import extension, kernelc, numpy as np, pathlib, threading, time
m, started = kernelc.compile(pathlib.Path({str(KERNELS)!r})), threading.Event()
extension.keep_until_exit(np.ones(3, np.float32))
def work(make):
    while True:
        m.add_position(make())
        started.set()
class Slow(np.ndarray):
    def __del__(self):
        time.sleep(1e-3)
class Producer:
    def __dlpack_device__(self):
        return 1, 0
    def __dlpack__(self):
        time.sleep(1e-3)
        return zeros().__dlpack__()
def zeros():
    return np.zeros((9, 9), np.float32)
for make in (zeros, lambda: zeros().view(Slow), Producer):
    threading.Thread(target=work, args=[make], daemon=True).start()
started.wait()
time.sleep(0.05)
"""
        ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
        self.assertEqual((ended.returncode, ended.stderr), (0, ""))


class Sharing(unittest.TestCase):
    def test_a_kernel_writes_any_view_in_place(self):
        for index in (np.s_[:, :], np.s_[1:5:2, ::-1], np.s_[::-2, 2:3], np.s_[:0, :]):
            for order in (np.ascontiguousarray, np.asfortranarray):
                for offer in (np.asarray, Tensor):
                    whole = order(floats(6, 7))
                    expected = whole.copy()
                    rows, columns = np.indices(whole[index].shape)
                    expected[index] += 10 * rows + columns
                    m.add_position(offer(whole[index]))
                    equal(whole, expected)

    def test_a_kernel_reads_broadcasts_and_windows(self):
        for w in (np.broadcast_to(floats(3), (4, 3)), np.lib.stride_tricks.sliding_window_view(floats(6)[::-1], 3)):
            equal(m.dense(w, floats(3), np.broadcast_to(np.float32(1), 4)), w @ floats(3) + 1)

    def test_overlapping_arguments_are_seen(self):
        x = floats(100)
        m.shift(x[1:], x[:-1])
        equal(x[1:], floats(99))

    def test_a_view_of_an_argument_keeps_it_alive(self):
        a = floats(2, 3)
        watch, view = weakref.ref(a), np.asarray(m.flipped(a))
        self.assertTrue(np.shares_memory(a, view))
        self.assertFalse(view.flags.writeable)
        del a
        equal(view, floats(2, 3).T)
        self.assertIsNotNone(watch())
        del view
        self.assertIsNone(watch())

    def test_a_result_is_shared_both_ways(self):
        own = kernelc.array(floats(2, 3)[:, ::-1])
        view, tensor = np.asarray(own), np.from_dlpack(own)
        view[0, 0] = 100
        m.add_position(own)
        del own
        gc.collect()
        equal(view, [[100, 2, 2], [15, 15, 15]])
        equal(tensor, view)

    def test_a_consumer_gets_only_what_it_can_take(self):
        frozen = m.flipped(floats(2, 3))
        self.assertIn("dltensor_versioned", repr(frozen.__dlpack__(max_version=(1, 1))))
        with self.assertRaisesRegex(BufferError, "read-only"):
            frozen.__dlpack__()
        self.assertIn('"dltensor"', repr(frozen.__dlpack__(copy=True)))
        with self.assertRaisesRegex(BufferError, "not contiguous"):
            hashlib.md5(frozen)
        with self.assertRaisesRegex(BufferError, "no bfloat16"):
            np.asarray(m.halve(np.ones(2, np.float16)))
        with self.assertRaises(TypeError):
            kernelc.Array()
        with self.assertRaises(TypeError):
            kernelc.Array.__new__(kernelc.Array)

    def test_other_buffers_are_arrays_too(self):
        equal(m.divide((ctypes.c_int32 * 2)(4, 8), 4), [1, 2])


@unittest.skipUnless(on_gpu, "there is no GPU")
class Gpu(unittest.TestCase):
    def on_gpu(self, values):
        own = kernelc.array(values)
        m.add_position(own)
        self.assertEqual((own.device, own.__dlpack_device__()), ("cuda:0", (2, 0)))
        return own

    def test_a_tensor_stays_on_its_gpu(self):
        own = self.on_gpu(np.zeros((2, 2), np.float32))
        tensor = Tensor(own)
        m.add_position(tensor)
        self.assertEqual(tensor.asked, [{"max_version": (1, 0), "stream": 1}])
        m.add_position(tensor, device="cpu")
        equal(own, [[0, 3], [30, 33]])

    def test_a_call_on_a_stream_does_not_wait(self):
        stream = ctypes.c_void_p()
        driver = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        own = self.on_gpu(np.zeros((2, 2), np.float32))
        self.assertEqual(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), 0)
        self.assertEqual(driver.cuCtxPushCurrent_v2(context), 0)
        self.assertEqual(driver.cuStreamCreate(ctypes.byref(stream), 1), 0)
        self.assertEqual(driver.cuCtxPopCurrent_v2(ctypes.byref(context)), 0)
        tensor = Tensor(own)
        m.add_position(tensor, stream=stream.value)
        self.assertEqual(tensor.asked[0]["stream"], stream.value)
        m.divide(kernelc.array(np.ones(1, np.int32)), 0, stream=stream.value)
        with self.assertRaises(ZeroDivisionError):
            kernelc.sync()
        kernelc.sync()
        equal(own, [[0, 2], [20, 22]])

    def test_the_host_cannot_share_what_a_gpu_does(self):
        own = self.on_gpu(np.zeros((1, 2), np.float32))
        capsule = own.__dlpack__()
        with self.assertRaisesRegex(BufferError, "holds this array on a GPU"):
            np.asarray(own)
        equal(kernelc.array(own), [[0, 1]])
        del capsule
        view = np.asarray(own)
        self.assertEqual((own.device, view.tolist()), ("cpu", [[0, 1]]))


@unittest.skipUnless(importlib.util.find_spec("torch") and not on_gpu, "there is no PyTorch")
class PyTorch(unittest.TestCase):
    def test_tensors_pass_both_ways(self):
        import torch

        t = torch.zeros(3, 2)
        m.add_position(t.T)
        self.assertEqual(t.tolist(), [[0, 10], [1, 11], [2, 12]])
        y = m.dense(t, torch.ones(2), torch.zeros(3))
        torch.from_dlpack(y)[0] = -1
        equal(y, [-1, 12, 14])
        self.assertEqual(torch.from_dlpack(m.halve(torch.ones(1).half())).dtype, torch.bfloat16)
        with self.assertRaisesRegex(kernelc.ArgumentError, "'a', is a negated view"):
            m.add_position(torch.tensor([[1 + 2j]]).conj().imag)
        with self.assertRaisesRegex(kernelc.ArgumentError, "'a', cannot be shared: .*detach"):
            m.add_position(t.requires_grad_())


class Sources(unittest.TestCase):
    def test_a_compile_error_holds_the_diagnostics(self):
        with self.assertRaises(kernelc.CompileError) as raised:
            kernelc.compile(
                "void f(kc::Array<float, 2> m) {\n  kc::parallel_for(ROWS, [=](int i) { m[i] = 0; });\n}", ["-DROWS=1"]
            )
        first = raised.exception.diagnostics[0]
        self.assertEqual((first.line, first.severity, raised.exception.line), (2, "error", 2))
        self.assertIn("kc-partial-lookup", first.message)

    def test_a_file_is_read_as_it_was_saved(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, 'my "k\u00e9rnels\\.cpp')
            path.with_name("scale.hpp").write_text("#define SCALE 3")
            text = '#include "scale.hpp"\r\nlong f(kc::Array<const int> x) { return kc::sum(2, [=](int i) { return SCALE * x[i]; }); }'
            path.write_bytes(text.encode("utf-8-sig"))
            function = kernelc.compile(path).f
            self.assertEqual(function(np.ones(2, np.int32)), 6)
            with self.assertRaises(kernelc.BoundsError) as raised:
                function(np.ones(1, np.int32))
            self.assertEqual((raised.exception.file, raised.exception.line), (str(path), 2))
            path.write_bytes(text.encode("utf-16"))
            with self.assertRaisesRegex(kernelc.CompileError, "UTF-16"):
                kernelc.compile(path)

    def test_a_module_is_saved_and_loaded(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "k.kcm")
            path.write_bytes(bytes(m))
            for again in (kernelc.load(path), pickle.loads(pickle.dumps(m))):
                equal(again.divide(np.array([8], np.int32), 2), [4])
            path.write_bytes(bytes(m)[:100])
            with self.assertRaisesRegex(kernelc.ModuleError, "k.kcm' is cut short"):
                kernelc.load(str(path))


class Extension(unittest.TestCase):
    def test_arrays_pass_both_ways(self):
        sums = extension.row_sums(floats(3, 2)[::-1])
        extension.mark(sums, 0)
        equal(sums, [-1, 5, 1])

    def test_the_dtype_picks_an_overload(self):
        x = np.zeros(2, np.int64)
        extension.mark(x, 1)
        equal(x, [0, -2])
        with self.assertRaisesRegex(TypeError, r"kernelc.Array\[const float32, 2\]"):
            extension.row_sums(np.zeros((2, 2)))
        with self.assertRaises(kernelc.BoundsError):
            extension.mark(x, 2)


unittest.main()
