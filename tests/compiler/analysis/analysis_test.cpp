// What the back ends are told: how values vary between lanes, and which arrays a kernel reads and writes.
#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/uniformity.hpp"
#include "compiler/codegen/cpu/client.hpp"
#include "compiler/transforms/transforms.hpp"
#include "tests/compiler/ir/expect.hpp"

namespace kc::test {
namespace {

using namespace analysis;
using namespace transforms;

std::string text_of(Variation variation) {
  if (variation.is_uniform()) return "uniform";
  if (variation.is_varying()) return "varying";
  return variation.form == Variation::Form::Strided ? "strided" : "linear " + std::to_string(variation.step);
}

/// With lanes along axis 1, and in order: whether each construct diverges, and how each printed value varies.
std::string analyse(const std::string& functions) {
  const ir::Module module = module_of(functions);
  const Uniformity uniformity(module, Uniformity::along_axis(1));
  std::string report;
  const auto add = [&](const std::string& word) { report += (report.empty() ? "" : ", ") + word; };
  walk(module, [&](const ir::Node& node) {
    if (node.kind() == ir::Kind::Construct) add(uniformity.diverges(node) ? "apart" : "together");
    if (node.op == ir::Op::Print) add(text_of(uniformity.of(node.operand(0))));
  });
  return report;
}

TEST_CASE("variation follows arithmetic") {
  const auto [operation, expected] = GENERATE(table<std::string, std::string>({
      {"add.i64 index[0]:i64, argument[2]:i64", "uniform"},
      {"add.i64 index[1]:i64, index[0]:i64", "linear 1"},
      {"sub.i64 argument[2]:i64, index[1]:i64", "linear -1"},
      {"sub.i64 index[1]:i64, index[1]:i64", "uniform"},
      {"mul.i64 index[1]:i64, 12:i64", "linear 12"},
      {"shl.i64 index[1]:i64, 66:i64", "linear 4"},
      {"mul.i32 %0, -2147483648:i32", "linear -2147483648"},
      {"mul.i64 index[1]:i64, argument[2]:i64", "strided"},
      {"mul.i64 index[1]:i64, index[1]:i64", "varying"},
      {"sdiv.i64 index[1]:i64, 2:i64", "varying"},
      {"stof.f32 index[1]:i64", "varying"},
      {"sext.i64 %0", "varying"},  // It may wrap between two lanes.
      {"sext.i64[1] %0", "linear 1"},
      {"zext.i64 %0", "varying"},
      {"check_index.i64[0] index[1]:i64, argument[2]:i64", "linear 1"},
      {"load.i64 argument[0]:ptr, index[0]:i64", "uniform"},
      {"load.i64 argument[0]:ptr, index[1]:i64", "varying"},
      {"atomic_add.i32 argument[0]:ptr, 0:i64, 1:i32", "varying"},
      {"private.ptr[4] 4:i64", "varying"},
  }));
  INFO(operation);
  CHECK(analyse(entry("%0 = trunc.i32 index[1]:i64\n%1 = " + operation + "\nprint %1")) == expected);
}

TEST_CASE("a branch's result is uniform only if its condition is") {
  const auto branch_on = [](const std::string& index) {
    return analyse(entry("%0 = eq.i1 " + index + ", 3:i64\n" +
                         "%1:i32 = if ^1 %0 { exit ^1 1:i32 } else { exit ^1 2:i32 }\nprint %1"));
  };
  CHECK(branch_on("index[0]:i64") == "together, uniform");
  CHECK(branch_on("index[1]:i64") == "apart, varying");
}

TEST_CASE("the counter of a loop that lanes leave one by one is uniform inside, and varying after") {
  const auto loop_to = [](const std::string& limit) {
    return analyse(entry("%0:i64 = loop ^1 (%1:i64) 0:i64 {\n%2 = slt.i1 %1, " + limit + R"(
      if ^2 %2 { exit ^2 } else { exit ^1 %1 }
      print %1
      %3 = add.i64 %1, 1:i64
      next %3
    }
    print %0)"));
  };
  CHECK(loop_to("argument[2]:i64") == "together, together, uniform, uniform");
  CHECK(loop_to("index[1]:i64") == "apart, apart, uniform, varying");
}

TEST_CASE("variation that enters on a later trip reaches the loop's test") {
  CHECK(analyse(entry(R"(
    loop ^1 (%0:i64, %1:i64) 0:i64, 0:i64 {
      %2 = slt.i1 %0, 9:i64
      if ^2 %2 { exit ^2 } else { exit ^1 }
      print %0
      next %1, index[1]:i64
    })")) == "apart, apart, varying");
}

TEST_CASE("a divergent branch that lanes all come back from leaves its loop together") {
  CHECK(analyse(entry(R"(
    loop ^1 {
      %0 = eq.i1 index[1]:i64, 3:i64
      if ^2 %0 { barrier
        exit ^2 } else { exit ^2 }
      exit ^1
    })")) == "together, apart");
}

TEST_CASE("a function's parameter varies as all of its arguments do") {
  const std::string same = "function \"same\" (%0:i64) (i64) { exit ^0 %0 }";
  const std::string call = "%0:i64 = call[1] index[1]:i64\nprint %0\n";
  CHECK(analyse(entry(call) + same) == "linear 1");
  CHECK(analyse(entry(call + "%1:i64 = call[1] 7:i64") + same) == "varying");
}

/// What is done to the buffers a and b.
std::string uses(const std::string& functions) {
  const std::vector<Use> found = argument_uses(module_of(functions));
  const auto text = [](Use use) { return std::string{use.reads ? 'r' : '-', use.writes ? 'w' : '-'}; };
  return text(found[0]) + " " + text(found[1]);
}

TEST_CASE("reads and writes are traced to their arrays") {
  CHECK(uses(entry("%0 = load.i32 argument[0]:ptr, 0:i64\nstore argument[1]:ptr, 0:i64, %0")) == "r- -w");
  CHECK(uses(entry("%0 = atomic_add.i32 argument[1]:ptr, 0:i64, 1:i32")) == "-- rw");
  CHECK(uses(entry(R"(%0 = eq.i1 index[0]:i64, 0:i64
    %1 = select.ptr %0, argument[0]:ptr, argument[1]:ptr
    store %1, 0:i64, 1:i32)")) == "-w -w");
  CHECK(uses(entry(R"(loop ^1 (%0:ptr, %1:ptr) argument[0]:ptr, argument[1]:ptr {
      store %0, 0:i64, 1:i32
      next %1, %0
    })")) == "-w -w");
}

TEST_CASE("an array is traced through private memory and a call") {
  CHECK(uses(entry(R"(%0 = private.ptr[8] 16:i64
    store %0, 0:i64, argument[0]:ptr
    store %0, 8:i64, argument[1]:ptr
    call[1] %0)") +
             R"(function "write_second" (%0:ptr) () {
    %1 = load.ptr %0, 8:i64
    store %1, 0:i64, 1:i32
    exit ^0
  })") == "-- -w");
}

TEST_CASE("a loop or a call makes a kernel heavy, and the phases of a reduction do not") {
  CHECK_FALSE(schedule::is_loop_free(module_of(entry("loop ^1 { exit ^1 }"))));
  CHECK_FALSE(schedule::is_loop_free(module_of(entry("call[1]") + entry(""))));
  ir::Module reduction = module_of("total (i32)\n" + entry("yield partial[0]:i32"));
  CHECK(schedule::is_loop_free(reduction));
  split_reduction(reduction);
  CHECK(schedule::is_loop_free(reduction));
}

}  // namespace
}  // namespace kc::test
