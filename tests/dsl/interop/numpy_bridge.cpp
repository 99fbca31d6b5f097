// What numpy_test.py calls. Each function gives null, or the message of an error.
#include <kernelc/dlpack.hpp>

#include <complex>

#include "tests/dsl/interop/kernels.hpp"

namespace {

const char* message_of(const auto& work) {
  static std::string message;
  try {
    return work(), nullptr;
  } catch (const kc::Error& error) {
    return (message = error.what()).c_str();
  }
}

template <class T>
void copy_as(const char* from, const char* to, std::size_t rank) {
  rank == 3 ? kc::save_npy(to, kc::load_npy<T, 3>(from)) : kc::save_npy(to, kc::load_npy<T>(from));
}

kc::Array<float, 2> kept;

}  // namespace

#define EXPORT extern "C" [[gnu::visibility("default")]] const char*

EXPORT copy_npy(const char* from, const char* to) {
  return message_of([&] {
    const auto [dtype, shape] = kc::npy_info(from);
    const auto copy = dtype == "bool"         ? copy_as<bool>
                      : dtype == "int8"       ? copy_as<std::int8_t>
                      : dtype == "uint16"     ? copy_as<std::uint16_t>
                      : dtype == "int64"      ? copy_as<std::int64_t>
                      : dtype == "float16"    ? copy_as<kc::half>
                      : dtype == "float64"    ? copy_as<double>
                      : dtype == "complex64"  ? copy_as<std::complex<float>>
                      : dtype == "complex128" ? copy_as<std::complex<double>>
                                              : copy_as<float>;
    copy(from, to, shape.size());
  });
}

EXPORT keep(DLManagedTensor* tensor) {
  return message_of([&] { kept = tensor ? kc::from_dlpack<float, 2>(tensor) : kc::Array<float, 2>(); });
}

EXPORT keep_new(DLManagedTensor** tensor) {
  return message_of([&] {
    kept = kc::Array<float, 2>(3, 4);
    *tensor = kc::to_dlpack(kept.transpose().slice(3, -1, -2));
  });
}

EXPORT add_position() {
  return message_of([] { kc::test::add_position(kept); });
}
