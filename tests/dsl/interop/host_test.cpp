// Sharing host memory: strides, spans, ranges and DLPack.
#include <kernelc/dlpack.hpp>

#include <Eigen/Core>
#include <algorithm>
#include <ranges>

#include "tests/catch.hpp"
#include "tests/dsl/interop/kernels.hpp"

using namespace kc;
using namespace kc::test;

namespace {

void check_wrapped(Eigen::MatrixXf& whole, auto part) {
  const Eigen::MatrixXf before = whole;  // NOLINT(performance-unnecessary-copy-initialization): `part` writes it.
  const auto position = [](Index i, Index j) { return 10 * i + j; };
  add_position(wrap(part.data(), {part.rows(), part.cols()}, {part.rowStride(), part.colStride()}));
  part -= Eigen::MatrixXf::NullaryExpr(part.rows(), part.cols(), position);
  CHECK(whole == before);
}

}  // namespace

TEST_CASE("a kernel writes an Eigen matrix in place, and nothing outside the block") {
  Eigen::MatrixXf m = Eigen::MatrixXf::NullaryExpr(9, 12, [](Index i, Index j) { return 1000 * i + 100 * j; });
  check_wrapped(m, m.block(0, 0, 9, 12));
  check_wrapped(m, m.block(2, 3, 5, 7));
  check_wrapped(m, m.transpose());
  check_wrapped(m, m.row(4));
  check_wrapped(m, Eigen::Map<Eigen::MatrixXf, 0, Eigen::Stride<27, 2>>(&m(1, 0), 4, 4));
}

TEST_CASE("Eigen works on an array's span") {
  const Array<float, 2> a(3, 4);
  add_position(a);
  Eigen::Map<Eigen::Matrix<float, 3, 4, Eigen::RowMajor>> view(a.host_span().data());
  CHECK(view(2, 1) == 21);
  view.row(1).setConstant(0.5F);
  add_position(a);
  CHECK(a[1].to_vector() == std::vector{10.5F, 11.5F, 12.5F, 13.5F});
  CHECK(Array<const float>(a[2]).host_span().back() == 46);
  CHECK(Array<float>().host_span().empty());
  CHECK_THROWS_AS(a.transpose().host_span(), ShapeError);
}

TEST_CASE("strides may run backwards, and a shape alone is row-major") {
  std::vector<float> memory(6);
  add_position(wrap(&memory[5], {2, 3}, {-3, -1}));
  CHECK(memory == std::vector<float>{12, 11, 10, 2, 1, 0});
  CHECK(wrap(std::as_const(memory).data(), {3, 2})(1, 0) == 10);
  CHECK(wrap(memory.data(), 6)[3] == 2);
  CHECK(wrap(memory.data(), {1, 6}, {INT64_MIN, 1})(0, 1) == 11);
  CHECK(wrap(static_cast<float*>(nullptr), {0, 3}).shape() == Shape<2>{0, 3});
}

TEST_CASE("memory that no array could be is refused") {
  std::array<float, 8> memory{};
  float* first = memory.data();
  CHECK_THROWS_WITH(wrap(first, {2, 3}, {0, 1}), contains("(2, 3) with the strides (0, 1): its elements overlap"));
  CHECK_THROWS_WITH(wrap(first, {3, 3}, {2, 1}), contains("overlap"));
  CHECK_THROWS_WITH(wrap(first, {-1, 3}), contains("negative"));
  CHECK_THROWS_WITH(wrap(first, {3}, {INT64_MAX / 5}), contains("overflows"));
  CHECK_THROWS_WITH(wrap(first, {1L << 40, 1L << 40, 0}), contains("overflows"));
  CHECK_THROWS_WITH(wrap(static_cast<float*>(nullptr), 3), contains("null"));
  CHECK_THROWS_WITH(wrap(reinterpret_cast<float*>(reinterpret_cast<char*>(first) + 2), 3), contains("multiple of 4"));
}

TEST_CASE("an array is a range") {
  namespace ranges = std::ranges;
  static_assert(ranges::random_access_range<Array<int>> && ranges::sized_range<Array<const int>> &&
                ranges::view<Array<int>> && ranges::output_range<Array<int>, int>);
  const Array<int, 2> a = array({5, 9, 1, 7, 3, 8}).reshape(3, 2);
  ranges::sort(a.transpose()[0]);
  CHECK(a.to_vector() == std::vector{1, 9, 3, 7, 5, 8});
  CHECK(*ranges::min_element(a.transpose()[1]) == 7);
  CHECK(ranges::size(a) == 3);
  ranges::reverse_copy(a[0], a[1].begin());
  CHECK(ranges::equal(a[1], std::array{9, 1}));
  CHECK(greatest_of_rows(a).to_vector() == std::vector{9, 9, 8});
}

TEST_CASE("an exported array stays current, and alive") {
  Array<float, 2> a(2, 3);
  DLManagedTensor* managed = to_dlpack(a.transpose());
  const DLTensor& tensor = managed->dl_tensor;
  CHECK(std::vector(tensor.strides, tensor.strides + tensor.ndim) == std::vector<Index>{1, 3});
  auto* values = static_cast<float*>(tensor.data);
  add_position(a);
  CHECK(values[5] == 12);
  values[5] = 100;
  const Graph again([&] { add_position(a); });
  again.replay();
  a = {};
  CHECK(values[5] == 112);
  CHECK(from_dlpack<float, 2>(managed)(2, 1) == 112);
}

TEST_CASE("a tensor is released once, after its last array, and not by a refusal") {
  std::array values{1, 2, 3, 4};
  Index extent = 3;
  int releases = 0;
  DLManagedTensor managed{{values.data(), {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &extent, nullptr, sizeof(int)},
                          &releases,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  CHECK_THROWS_WITH(from_dlpack<float>(&managed), contains("holds int32, not float32"));
  CHECK_THROWS_WITH((from_dlpack<int, 2>(&managed)), contains("has rank 1, not 2"));
  managed.dl_tensor.device = {kDLCUDA, 1};
  CHECK_THROWS_WITH(from_dlpack<int>(&managed), contains("on cuda:1"));
  managed.dl_tensor.device = {kDLCPU, 0};
  Array<const int> tail = from_dlpack<const int>(&managed).slice(1, 3);
  CHECK(tail.to_vector() == std::vector{3, 4});
  CHECK(releases == 0);
  tail = {};
  CHECK(tail.empty());
  CHECK(releases == 1);
}

TEST_CASE("a versioned tensor says whether it is read-only") {
  const Array<int> values = array({1, 2, 3});
  DLManagedTensorVersioned* tensor = to_dlpack_versioned(Array<const int>(values).slice(2, -1, -2));
  CHECK(tensor->flags == 1);
  CHECK_THROWS_WITH(from_dlpack<int>(tensor), contains("read-only"));
  tensor->version.major = 2;
  CHECK_THROWS_WITH(from_dlpack<const int>(tensor), contains("DLPack 2"));
  tensor->version = {1, 7};
  CHECK(from_dlpack<const int>(tensor).to_vector() == std::vector{3, 1});
  from_dlpack<int>(to_dlpack_versioned(values))[1] = 5;
  CHECK(values[1] == 5);
  CHECK_THROWS_WITH(from_dlpack<int>(nullptr), contains("null"));
}

TEST_CASE("only a GPU's stream gives device pointers") {
  CHECK_THROWS_WITH(device_pointer(Array<int>(3), Stream(Device("cpu"))), contains("cpu is not a CUDA stream"));
}
