// What NVRTC makes of the operations on floats, and what they give at the edges of their domains.
#include <fmt/format.h>

#include <cmath>

#include "compiler/codegen/cuda/emit.hpp"
#include "compiler/ir/text.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"
#include "tests/runtime/devices/cuda/harness.hpp"

using namespace kc;
using namespace kc::test;

namespace {

constexpr float infinity = INFINITY;

/// c[i] = `operation`, in which %2 is a[i] and %3 is b[i].
std::string applying(std::string_view operation, ir::Type type = ir::Type::F32) {
  return fmt::format(R"(function "f" () () {{
  %1 = mul.i64 index[0]:i64, {2}:i64
  %2 = load.{1} argument[0]:ptr, %1
  %3 = load.{1} argument[2]:ptr, %1
  {0}
  store argument[4]:ptr, %1, %9
  exit ^0
}})",
                     operation, name_of(type), size_of(type));
}

std::string ptx_of(const std::string& function, bool fast_math, const char* arch = "sm_90") {
  const std::string source = cuda::emit_source(ir::parse(module_text(function, 1, 8)), {.fast_math = fast_math});
  return runtime::cuda::compile(source, arch, runtime::cuda::Output::Ptx, fast_math);
}

/// NVRTC has one optimiser for GPUs up to sm_90, and a newer one for those after.
std::vector<const char*> architectures() {
  try {
    runtime::cuda::compile("", "compute_120", runtime::cuda::Output::Ptx, false);
    return {"compute_90", "compute_120"};
  } catch (const CompileError&) {
    return {"compute_90"};
  }
}

std::vector<float> fast(std::string_view operation, const std::vector<float>& a, const std::vector<float>& b = {}) {
  const Captures<float> captures{array(a), array(b.empty() ? a : b), Array<float>(std::ssize(a))};
  TextKernel(applying(operation)).launch({std::ssize(a)}, captures, {.fast_math = true, .device = "cuda"});
  return captures.c.to_vector();
}

}  // namespace

TEST_CASE("under fast_math the PTX has only the approximations that keep a function's domain") {
  const auto fast_ptx = [](std::string_view operation) { return ptx_of(applying(operation), true); };
  CHECK_THAT(fast_ptx("%9 = math.f32[exp] %2"), contains("ex2.approx.ftz.f32") && !contains("fma."));
  CHECK_THAT(fast_ptx("%9 = math.f32[log] %2"), contains("lg2.approx.ftz.f32"));
  CHECK_THAT(fast_ptx("%9 = math.f32[pow] %2, %3"), !contains("lg2.approx"));
  CHECK_THAT(fast_ptx("%9 = math.f32[pow] %2, 2:f32"), contains("mul.ftz.f32") && !contains("ex2."));
  CHECK_THAT(fast_ptx("%9 = math.f32[tanh] %2"), !contains("tanh.approx"));
  CHECK_THAT(fast_ptx("%9 = math.f32[sin] %2"), contains("sin.approx.ftz.f32") && contains("__cudart_i2opi_f"));
  CHECK_THAT(fast_ptx("%4 = sqrt.f32 %2\n%9 = div.f32 1:f32, %4"), contains("rsqrt.approx.ftz.f32"));
  CHECK_THAT(ptx_of(applying("%9 = math.f32[sin] %2"), false), !contains("sin.approx"));
  for (const char* arch : architectures())
    for (const char* division : {"%9 = div.f32 %2, %3", "%9 = div.f32 %2, 3e38:f32"})
      CHECK_THAT(ptx_of(applying(division), true, arch), contains("div.full.ftz.f32"));
}

TEST_CASE("a sign is changed as a bit, unless only arithmetic sees it") {
  for (const char* arch : architectures()) {
    for (const ir::Type type : {ir::Type::F32, ir::Type::F64}) {
      const auto ptx = [&](std::string_view form) {
        return ptx_of(applying(fmt::format(fmt::runtime(form), name_of(type)), type), false, arch);
      };
      CAPTURE(arch, name_of(type));
      for (const std::string change : {"abs.{0} %4", "neg.{0} %4", "copysign.{0} %4, 1:{0}"})
        CHECK_THAT(ptx("%4 = add.{0} %2, %3\n%9 = " + change), !contains("abs.f") && !contains("neg.f"));
      CHECK_THAT(ptx("%4 = abs.{0} %2\n%9 = add.{0} %4, %3"), contains("abs.f"));
    }
  }
}

TEST_CASE("abs and neg change the sign of a NaN") {
  const auto signs = [](std::string_view operation) {
    const Captures<double> captures{array({double{NAN}, -double{NAN}}), Array<double>(2), Array<double>(2)};
    TextKernel(applying(operation, ir::Type::F64), 1, 8)({2}, captures);
    return std::vector{std::signbit(captures.c[0]), std::signbit(captures.c[1])};
  };
  CHECK(signs("%9 = abs.f64 %2") == std::vector{false, false});
  CHECK(signs("%9 = neg.f64 %2") == std::vector{true, false});
}

TEST_CASE("under fast_math, powers and quotients keep their domains") {
  CHECK(fast("%9 = math.f32[pow] %2, %3", {-3, 0, 1, -infinity, -1, NAN}, {2, 0, infinity, 3, infinity, 0}) ==
        std::vector<float>{9, 1, 1, -infinity, 1, 1});
  CHECK(fast("%9 = math.f32[pow] %2, %3", {-2}, {3})[0] == Approx(-8));
  const std::vector<float> quotients = fast("%9 = div.f32 %2, %3", {3e38F, infinity, 1}, {2e38F, 2e38F, infinity});
  CHECK(quotients[0] == Approx(1.5));
  CHECK((quotients[1] == infinity && quotients[2] == 0));
}

TEST_CASE("under fast_math, sine, cosine and tanh hold from tiny arguments to huge ones") {
  const std::vector<float> xs{1e-20F, -1e-6F, 0.05F, 0.07F, 1, -99, 101, 12345.678F, 1e9F, -3e38F};
  const std::vector<float> sines = fast("%9 = math.f32[sin] %2", xs), cosines = fast("%9 = math.f32[cos] %2", xs),
                           tangents = fast("%9 = math.f32[tanh] %2", xs);
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const double x = xs[i];
    CAPTURE(x);
    CHECK(std::abs(sines[i] - std::sin(x)) <= 1e-4 * std::min(1.0, std::abs(x)));
    CHECK(std::abs(cosines[i] - std::cos(x)) <= 1e-4);
    CHECK(tangents[i] == Approx(std::tanh(x)));
  }
  const std::vector<float> edges = fast("%9 = math.f32[sin] %2", {-0.F, infinity, NAN});
  CHECK((edges[0] == 0 && std::signbit(edges[0]) && std::isnan(edges[1]) && std::isnan(edges[2])));
}
