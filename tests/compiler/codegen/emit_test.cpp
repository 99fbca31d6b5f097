#include "compiler/codegen/cuda/emit.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include <sstream>

#include "compiler/ir/text.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"
#include "tests/catch.hpp"
#include "tests/runtime/devices/cuda/kernels.hpp"

using namespace kc;
using runtime::cuda::Output;
using test::contains;

namespace {

std::string source_of(const std::string& functions, const cuda::SourceOptions& options = {}) {
  return cuda::emit_source(ir::parse(test::module_text(functions)), options);
}

std::string ptx_of(const std::string& source, bool fast_math = false) {
  return runtime::cuda::compile(source, "sm_90", Output::Ptx, fast_math);
}

bool becomes_cubin(const std::string& source) {
  return runtime::cuda::compile(source, "sm_90", Output::Cubin, false).starts_with("\177ELF");
}

/// A sum over b, in which everything that can have a name has this one.
std::string source_named(const std::string& name, int line, const cuda::SourceOptions& options = {}) {
  ir::Module module = ir::parse(test::module_text(fmt::format(R"(file {0}
global {0} "\01\00\00\00\02\00\00\00"
function {0} () () {{
  %0:f32 {0} = loop ^1 (%1:i64 {0}, %2:f32 {0}) 0:i64, 0:f32 {{
    %3 = slt.i1 %1, argument[5]:i64 {0}
    if ^2 %3 at 1:{1}:1 {{
      exit ^2
    }} else {{
      exit ^1 %2
    }}
    %4:f32 {0} = call[1] %1, %2 at 1:{1}:1
    %5 = add.i64 %1, 1:i64 {0}
    next %5, %4
  }}
  store argument[0]:ptr, 0:i64, %0
  exit ^0
}}
function {0} (%0:i64 {0}, %1:f32 {0}) (f32) {{
  %2 = check_index.i64[0] %0, argument[3]:i64 at 1:{1}:1 {0}
  %3 = mul.i64 %2, 4:i64 {0}
  %4 = load.f32 argument[2]:ptr, %3 {0}
  %5 = load.i32 global[0]:ptr, %3 {0}
  %6 = stof.f32 %5 {0}
  %7 = fma.f32 %4, %6, %1 {0}
  exit ^0 %7
}})",
                                                              ir::quote(name), line)));
  module.name = name;
  for (ir::Argument& argument : module.arguments) argument.name = name;
  return cuda::emit_source(module, options);
}

const std::string multiply_add = R"(function "f" () () {
  %0 = load.f32 argument[2]:ptr, 0:i64
  %1 = mul.f32 %0, %0
  %2 = add.f32 %1, 0.1:f32
  store argument[0]:ptr, 0:i64, %2
  exit ^0
})";

}  // namespace

TEST_CASE("arrays are indexed by element, and checks keep their lines") {
  const std::string source = source_of(test::add_text);
  CHECK_THAT(source, contains("if (index0 >= b_extent0) return kc_fail(thread, 1, index0, b_extent0);  // line 7\n"));
  CHECK_THAT(source, contains("a[index0] = b[index0] + (u32)n;"));
  CHECK_THAT(source, contains("//   b: the first element of an array of rank 1 with 4-byte elements, read\n"));
  CHECK_THAT(source, !contains("__restrict__"));
  CHECK_THAT(source_of(test::add_text, {.disjoint = true}), contains("const u32* __restrict__ b"));
  CHECK(cuda::describe_launch(ir::parse(test::module_text(test::add_text))).slots ==
        std::vector<std::size_t>{0, 1, 2, 3, 5});
}

TEST_CASE("loops keep the user's variables, and only an exit from two of them is a goto") {
  const std::string fibonacci = source_of(test::fibonacci_text);
  CHECK_THAT(fibonacci, contains("for (u64 k = 0; (i64)k < (i64)index0; ++k) {"));
  CHECK_THAT(fibonacci, contains("a[index0] = high;") && !contains("goto"));
  const std::string factors = source_of(test::factors_text);
  CHECK_THAT(factors, contains("if (x * y != index0) continue;") && contains("break;") && contains("goto done1;"));
}

TEST_CASE("the prelude holds only what is used") {
  CHECK_THAT(source_of(test::fibonacci_text), !contains("kc_fail") && !contains("template") && !contains("#"));
}

TEST_CASE("a load is not moved past a store") {
  CHECK_THAT(source_of(R"(function "swap" () () {
  %0 = load.i32 argument[0]:ptr, 0:i64 "held"
  %1 = load.i32 argument[0]:ptr, 4:i64
  store argument[0]:ptr, 0:i64, %1
  store argument[0]:ptr, 4:i64, %0
  exit ^0
})"),
             contains("  const u32 held = a[0];\n  a[0] = a[1];\n  a[1] = held;\n"));
}

TEST_CASE("a barrier takes a vote only if a check before it can fail") {
  const std::string source = source_of(R"(group [64]
function "f" () () {
  barrier
  %0 = check_index.i64[0] thread[0]:i64, argument[1]:i64
  barrier
  %1 = check_index.i64[0] thread[0]:i64, argument[3]:i64
  exit ^0
})");
  CHECK_THAT(source, contains(R"(  __syncthreads();
  if (local0 >= a_extent0) { kc_fail(thread, 1, local0, a_extent0); failed = true; goto meet1; }
  meet1: if (__syncthreads_or(failed)) return;
  if (local0 >= b_extent0) return kc_fail()"));
  CHECK_THAT(source, contains("if (__syncthreads_or(launch.fault->site != 0)) return;"));
}

TEST_CASE("a shuffle goes through shared memory unless it stays in its warp") {
  const auto shuffle = [](int threads, std::string_view source) {
    return source_of(
        fmt::format("group [{}]\nfunction \"f\" () () {{\n%0 = {}\n%1 = shuffle.i64 index[0]:i64, %0\nexit ^0\n}}",
                    threads, source));
  };
  CHECK_THAT(shuffle(64, "xor.i64 thread[0]:i64, 31:i64"), contains("__shfl_sync(~0u,") && !contains("__shared__"));
  CHECK_THAT(shuffle(64, "xor.i64 thread[0]:i64, 32:i64"), contains("= kc_exchange("));
  CHECK_THAT(shuffle(64, "and.i64 argument[5]:i64, 7:i64"), contains("= kc_exchange("));
  CHECK_THAT(shuffle(8, "and.i64 argument[5]:i64, 7:i64"), contains("__shfl_sync(0xffu,"));
}

TEST_CASE("an entry's name cannot be a library's") {
  CHECK(cuda::entry_name("kernel") == "kernel");
  CHECK(cuda::entry_name("") == "kernel");
  CHECK(cuda::entry_name("main") == "main_kernel");
  CHECK(cuda::entry_name("3 <blur>::operator()") == "v3_blur_operator_kernel");
}

TEST_CASE("NVRTC's absence and its refusals are errors that say why") {
  if (const auto why = runtime::cuda::why_nvrtc_is_unavailable()) {
    CHECK_THROWS_WITH(ptx_of(""), *why);
    CHECK_THROWS_AS(ptx_of(""), DeviceError);
    return;
  }
  CHECK_THROWS_WITH(ptx_of("nonsense"), contains("NVRTC refused"));
  CHECK_THROWS_WITH(runtime::cuda::compile("", "sm_1", Output::Cubin, false), contains("cannot compile for 'sm_1'"));
  CHECK_THROWS_AS(runtime::cuda::compile("", "compute_90", Output::Cubin, false), CompileError);
}

TEST_CASE("names and lines stay text, and do not reach the PTX", "[nvrtc]") {
  const std::string plain = ptx_of(source_named("x", 1));
  CHECK_THAT(plain, contains("fma.rn.f32"));
  for (const char* name : {"threadIdx", "half", "größe", "$", "__device__", "kc_fail", "fmaf", "u64", "launch", "NULL",
                           "w.extent0", "for", "", "a\\", "\"*/\n#error\r\?\?/", "\xff\xfe"}) {
    CAPTURE(name);
    CHECK(ptx_of(source_named(name, 42)) == plain);
  }
}

TEST_CASE("line info names the user's file, whatever it is called, and changes no instruction", "[nvrtc]") {
  const auto instructions = [](const std::string& ptx) {
    std::string kept;
    std::istringstream lines(ptx.substr(0, ptx.find("\t.file")));
    for (std::string line; std::getline(lines, line);)
      if (line.ends_with(';')) kept += line + '\n';
    return kept;
  };
  const std::string plain = instructions(ptx_of(source_named("x", 1)));
  const std::string source = source_named("my dir/x.cpp", 42, {.line_info = true}), ptx = ptx_of(source);
  CHECK_THAT(source, contains("#line 42 \"my dir/x.cpp\"\n  if (my_dir_x_cpp_"));
  CHECK_THAT(ptx, contains("my dir/x.cpp\"") && contains(" 42 "));
  CHECK(instructions(ptx) == plain);
  for (const char* name : {"größe", "a\\", "\"*/\n#error\r\?\?/", "\xff\xfe", "\1#error"}) {
    CAPTURE(name);
    const std::string hostile = source_named(name, 42, {.line_info = true});
    CHECK(instructions(ptx_of(hostile)) == plain);
    CHECK(becomes_cubin(hostile));
  }
}

TEST_CASE("what a group writes is read again after a barrier", "[nvrtc]") {
  const std::string source = source_of(R"(group [64]
function "f" () () {
  %0 = mul.i64 thread[0]:i64, 4:i64
  %1 = load.i32 argument[2]:ptr, %0
  store argument[0]:ptr, %0, %1
  barrier
  barrier
  %2 = load.i32 argument[0]:ptr, %0
  store argument[4]:ptr, %0, %2
  exit ^0
})",
                                       {.disjoint = true});
  CHECK_THAT(ptx_of(source), contains("ld.global.nc.u32") && contains("ld.global.u32"));
}

TEST_CASE("only fast_math fuses", "[nvrtc]") {
  CHECK_THAT(ptx_of(source_of(multiply_add)), contains("mul.rn.f32") && contains("0f3DCCCCCD") && !contains("fma."));
  CHECK_THAT(ptx_of(source_of(multiply_add, {.fast_math = true}), true), contains("fma."));
}

TEST_CASE("more parameters than CUDA allows are refused", "[nvrtc][limit]") {
  constexpr int first = 6, end = first + 32764 / 8;
  std::string arguments, body = "function \"f\" () () {\n";
  for (int i = first; i < end; ++i) {
    arguments += "argument \"n\" scalar i64 0 96\n";
    body += fmt::format("store argument[0]:ptr, 0:i64, argument[{:02}]:i64\n", i);
  }
  CHECK_THROWS_WITH(becomes_cubin(source_of(arguments + body + "exit ^0\n}")), contains("parameter space"));
}

TEST_CASE("several kernels share a file", "[nvrtc]") {
  const ir::Module add = ir::parse(test::module_text(test::add_text));
  const ir::Module factors = ir::parse(test::module_text(test::factors_text, 4));
  const std::vector<cuda::NamedKernel> bodies{{&add, {.entry = "sin"}}, {&factors, {.entry = "sin"}}, {&add, {}}};
  const std::string source = cuda::emit_source(bodies);
  CHECK_THAT(ptx_of(source),
             contains(".entry sin_kernel(") && contains(".entry sin_kernel_2(") && contains(".entry kernel("));
  CHECK(becomes_cubin(source));
}
