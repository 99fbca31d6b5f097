#include "runtime/devices/cuda/cublas.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <climits>
#include <map>

#include "runtime/core/launch.hpp"
#include "runtime/devices/cuda/launch_memory.hpp"
#include "runtime/system/log.hpp"

namespace kc::runtime::cuda {
namespace {

using detail::Elements;
using detail::NumberType;

// From cublas_api.h and library_types.h, which a build need not have.
constexpr int real_32f = 0, real_64f = 1, real_16f = 2, real_16bf = 14, compute_32f = 68, compute_64f = 70;
constexpr int default_algorithm = -1, no_reduced_precision_reduction = 16;

/// One GPU's handle, and the functions that take it. Each returns 0 for success.
struct Cublas {
  void* handle = nullptr;  ///< Null if cuBLAS is missing, or does not start.
  int (*set_stream)(void*, CUstream) = nullptr;
  int (*multiply)(void*, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha, CUdeviceptr a,
                  int a_type, int a_pitch, long long a_step, CUdeviceptr b, int b_type, int b_pitch, long long b_step,
                  const void* beta, CUdeviceptr c, int c_type, int c_pitch, long long c_step, int batch,
                  int compute_type, int algorithm) = nullptr;
};

void* open_library() {
  for (const int major : NvrtcLibrary::majors) {
    if (major > driver().major_version) continue;
    for (const std::string& folder : nvrtc_folders())
      if (void* library = dlopen(fmt::format("{}libcublas.so.{}", folder, major).c_str(), RTLD_NOW | RTLD_LOCAL))
        return library;
  }
  return nullptr;
}

Cublas start() {
  static void* const library = open_library();
  if (!library) return {};
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    return (function = reinterpret_cast<Function*>(dlsym(library, name))) != nullptr;
  };
  Cublas cublas;
  int (*create)(void**) = nullptr;
  int (*set_math_mode)(void*, int) = nullptr;
  const bool started = find(create, "cublasCreate_v2") && find(set_math_mode, "cublasSetMathMode") &&
                       find(cublas.set_stream, "cublasSetStream_v2") &&
                       find(cublas.multiply, "cublasGemmStridedBatchedEx") && create(&cublas.handle) == 0 &&
                       set_math_mode(cublas.handle, no_reduced_precision_reduction) == 0;
  return started ? cublas : Cublas();
}

/// A batch of matrices as cuBLAS takes it. To cuBLAS, a row-major matrix is its own transpose.
struct Batch {
  bool is_column_major;
  int rows, columns, pitch, count;
  Index step;
};

std::optional<Batch> as_batch(const Elements& view) {
  const int last = view.rank - 1;
  Index count = 1, step = 0;
  for (int axis = last - 2; axis >= 0; count *= view.extents[axis--]) {
    if (view.extents[axis] == 1) continue;
    if (count == 1) step = view.strides[axis];
    if (step < 0 || view.strides[axis] != step * count) return std::nullopt;
  }
  const Index rows = view.extents[last - 1], columns = view.extents[last];
  const bool is_column_major = view.strides[last] != 1 || view.strides[last - 1] < columns;
  const Index pitch = view.strides[is_column_major ? last : last - 1];
  if (is_column_major && (view.strides[last - 1] != 1 || pitch < rows)) return std::nullopt;
  if (std::min({rows, columns, count}) == 0 || std::max({rows, columns, count, pitch}) > INT_MAX) return std::nullopt;
  return Batch{is_column_major,         static_cast<int>(rows),  static_cast<int>(columns),
               static_cast<int>(pitch), static_cast<int>(count), step};
}

int data_type_of(NumberType type) {
  if (type.kind == NumberType::Kind::Brain) return real_16bf;
  return type.bytes == 2 ? real_16f : type.bytes == 4 ? real_32f : real_64f;
}

}  // namespace

bool multiply_with_cublas(Context& context, const MatrixProduct& product, Queue* queue) {
  const std::array views{&product.out, &product.a, &product.b};
  const std::optional<Batch> out = as_batch(product.out), a = as_batch(product.a), b = as_batch(product.b);
  if (!out || !a || !b || out->is_column_major) return false;
  std::array<ArrayArgument, 3> arrays{};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    set_argument(arrays[i], i, {.reads = i > 0, .writes = i == 0}, *views[i]);
    if (arrays[i].buffer->source == Buffer::Source::Borrowed) return false;
  }

  static std::mutex mutex;
  static auto& started = *new std::map<const Context*, Cublas>;
  const Context::Current current(context);
  const std::lock_guard lock(mutex);
  const Cublas& cublas = started.contains(&context) ? started[&context] : started[&context] = start();
  if (!cublas.handle) return false;

  Stream& stream = stream_of(context, queue);
  stream.throw_fault(Stream::everything);
  Residents residents(stream);
  for (const ArrayArgument& array : arrays) residents.add({}, array);
  residents.place();
  std::array<ir::Bits, 3> addresses{};
  residents.fill_slots(arrays, addresses);

  static constexpr std::array<float, 2> float_factors{1, 0};
  static constexpr std::array<double, 2> double_factors{1, 0};
  const int type = data_type_of(product.type);
  const auto factor = [&](int i) -> const void* {
    if (type == real_64f) return &double_factors[i];
    return &float_factors[i];
  };
  bool is_queued = false;
  stream.launch("matmul", [&] {
    is_queued = cublas.set_stream(cublas.handle, stream.handle()) == 0 &&
                cublas.multiply(cublas.handle, b->is_column_major, a->is_column_major, out->columns, out->rows,
                                a->columns, factor(0), addresses[2], type, b->pitch, b->step, addresses[1], type,
                                a->pitch, a->step, factor(1), addresses[0], type, out->pitch, out->step, out->count,
                                type == real_64f ? compute_64f : compute_32f, default_algorithm) == 0;
  });
  if (is_queued && log_topics().has(ir::Topic::Launch))
    say(fmt::format("launch 'matmul' (cuBLAS) over ({}, {}, {}) on {}", out->count, out->rows, out->columns,
                    context.name()));
  return is_queued;
}

}  // namespace kc::runtime::cuda
