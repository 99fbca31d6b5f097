// The transforms that only a GPU's schedules have.
#include "compiler/transforms/schedule_steps.hpp"
#include "tests/compiler/ir/expect.hpp"

namespace kc::test {
namespace {

using namespace transforms;

constexpr VectorLimits limits{
    .access_bytes = 16, .element_bytes = 64, .bytes_per_index = 256, .operations = 1000, .reduction_width = 4};

/// Takes the conditions that the transforms write.
ir::Builder& guard() {
  static ir::Function function("guard", {}, {});
  static ir::Builder builder(function);
  return builder;
}

auto vectorise(bool disjoint) {
  return [=](ir::Module& module) { vectorise_accesses(module, limits, disjoint, false, guard()); };
}

auto spread(const WarpShare& share) {
  return [=](ir::Module& module) { spread_over_warp(module, share, guard()); };
}

/// Calls the remainder for each index from the block's first on the last axis, up to `end`.
std::string one_by_one(const std::string& end) {
  return R"(loop ^2 (%20:i32) 0:i32 {
    %21 = zext.i64 %20
    %22 = add.i64 index[1]:i64, %21
    %23 = ult.i1 %22, )" +
         end + R"(
    if ^3 %23 { exit ^3 } else { exit ^2 }
    call[1] %20
    %24 = add.i32 %20, 1:i32
    next %24
  })";
}

/// An entry that runs `block` if `count` indices are left.
std::string coarsened_entry(int count, const std::string& block) {
  return entry("%10 = add.i64 index[1]:i64, " + std::to_string(count) + ":i64\n%11 = ule.i1 %10, extent[1]:i64\n" +
               "if ^1 %11 {\n" + block + "\nexit ^1\n} else {\n" + one_by_one("extent[1]:i64") + "\nexit ^1\n}");
}

/// The code has its index in %12.
std::string remainder(const std::string& code) {
  return "function \"remainder\" (%10:i32) () {\n%11 = zext.i64 %10\n%12 = add.i64 index[1]:i64, %11\n" + code +
         "\nexit ^0\n}\n";
}

/// b[index] = the `type`s of a[0] to a[s - 1], joined by `op`.
std::string row_loop(const std::string& op, const std::string& type) {
  return entry("%0:" + type + " = loop ^1 (%1:i32, %2:" + type + ") 0:i32, 1:" + type + R"( {
    %3 = slt.i1 %1, argument[4]:i32
    if ^2 %3 { exit ^2 } else { exit ^1 %2 }
    %4 = sext.i64[1] %1
    %8 = mul.i64 %4, 4:i64
    %5 = load.)" +
               type + " argument[0]:ptr, %8\n%6 = " + op + "." + type + R"( %2, %5
    %7 = add.i32 %1, 1:i32
    next %7, %6
  }
  store argument[1]:ptr, index[1]:i64, %0)");
}

TEST_CASE("coarsen runs a whole block side by side, and any other index by index") {
  expect(
      [](ir::Module& module) { coarsen(module, {1, 2}, copies_in_turn(module, {1, 2})); },
      entry("print index[0]:i64, index[1]:i64"),
      coarsened_entry(2, "print index[0]:i64, index[1]:i64\n%0 = add.i64 index[1]:i64, 1:i64\nprint index[0]:i64, %0") +
          remainder("print index[0]:i64, %12"));
}

TEST_CASE("a coarsened index announces itself before it can fault") {
  expect([](ir::Module& module) { coarsen(module, {1, 2}, nullptr); },
         entry("%0 = check_index.i64[0] index[1]:i64, argument[2]:i64"),
         entry("%0 = add.i64 index[1]:i64, 2:i64\n%1 = umin.i64 %0, extent[1]:i64\n" + one_by_one("%1")) +
             remainder("at_index %12\n%0 = check_index.i64[0] %12, argument[2]:i64"));
}

TEST_CASE("vectorise_accesses gives a thread four neighbouring floats") {
  expect(vectorise(true), entry(R"(
    %0 = mul.i64 index[1]:i64, 4:i64
    %1 = load.f32 argument[0]:ptr, %0
    %2 = neg.f32 %1
    store argument[1]:ptr, %0, %2)"),
         coarsened_entry(4, R"(
    %0 = mul.i64 index[1]:i64, 4:i64
    %1:f32, %2:f32, %3:f32, %4:f32 = load_vector argument[0]:ptr, %0
    %5 = neg.f32 %1
    %6 = neg.f32 %2
    %7 = neg.f32 %3
    %8 = neg.f32 %4
    store_vector argument[1]:ptr, %0, %5, %6, %7, %8)") +
             remainder(R"(
    %0 = mul.i64 %12, 4:i64
    %1 = load.f32 argument[0]:ptr, %0
    %2 = neg.f32 %1
    store argument[1]:ptr, %0, %2)"));
}

TEST_CASE("vectorise_accesses joins the neighbouring loads of one index") {
  expect(vectorise(true), entry(R"(
    %0 = mul.i64 index[1]:i64, 48:i64
    %1 = add.i64 %0, 8:i64
    %2 = load.f64 argument[0]:ptr, %0
    %3 = load.f64 argument[0]:ptr, %1
    print %2, %3)"),
         entry(R"(
    %0 = mul.i64 index[1]:i64, 48:i64
    %1:f64, %2:f64 = load_vector argument[0]:ptr, %0
    print %1, %2)"));
}

TEST_CASE("vectorise_accesses leaves what is misaligned or strided, or would pass a store") {
  const std::string place = "%0 = mul.i64 index[1]:i64, 4:i64\n";
  expect_unchanged(vectorise(true), entry(place + "%1 = add.i64 %0, 4:i64\nstore argument[0]:ptr, %1, 1:f32"));
  expect_unchanged(vectorise(true), entry("%0 = mul.i64 index[1]:i64, 8:i64\nstore argument[0]:ptr, %0, 1:f32"));
  expect_unchanged(vectorise(false),
                   entry(place + "store argument[1]:ptr, %0, 1:f32\n%1 = load.f32 argument[0]:ptr, %0\nprint %1"));
}

/// For each loop of the entry and then for the whole, how many such operations it holds after the transform.
std::vector<std::size_t> counts_after(const WarpShare& share, const std::string& code, ir::Op op) {
  ir::Module module = module_of(code);
  spread(share)(module);
  CHECK(!find_problem(module));
  CHECK(module.threads.threads_per_index == share.lanes);
  const auto is_it = [&](const ir::Node& node) { return node.op == op; };
  std::vector<std::size_t> counts;
  walk(module, [&](const ir::Node& loop) {
    if (loop.op == ir::Op::Loop) counts.push_back(count_nodes(loop.regions[0], is_it));
  });
  counts.push_back(count_nodes(module.entry().region(), is_it));
  return counts;
}

TEST_CASE("spread_over_warp unrolls a shared loop, and joins the lanes' sums") {
  using Counts = std::vector<std::size_t>;
  const std::string sum = row_loop("add", "i32");
  CHECK(counts_after({.lanes = 32}, sum, ir::Op::Load) == Counts{16, 4, 24});
  CHECK(counts_after({.lanes = 32}, sum, ir::Op::Shuffle) == Counts{0, 0, 5});
  CHECK(counts_after({.lanes = 8}, sum, ir::Op::Shuffle) == Counts{0, 0, 3});
  CHECK(counts_after({.lanes = 32, .vector_bytes = 16}, sum, ir::Op::LoadVector) == Counts{4, 1, 5});
  CHECK(counts_after({.lanes = 32, .vector_bytes = 16}, sum, ir::Op::Load) == Counts{0, 0, 4});
}

TEST_CASE("spread_over_warp leaves a loop whose order matters") {
  expect_unchanged(spread({.lanes = 32}), row_loop("add", "f32"));
  expect_unchanged(spread({.lanes = 32, .fast_math = true}), row_loop("div", "f32"));
}

TEST_CASE("widen_counters counts in 64 bits too, and ends a loop by a strict comparison") {
  expect(widen_counters, entry(R"(loop ^1 (%1:i32) 0:i32 {
    %2 = sle.i1 %1, argument[4]:i32
    if ^2 %2 { exit ^2 } else { exit ^1 }
    %3 = sext.i64[1] %1
    store argument[0]:ptr, %3, 1:i8
    %4 = add.i32 %1, 1:i32
    next %4
  })"),
         entry(R"(%5 = smin.i32 argument[4]:i32, 2147483646:i32
  %6 = add.i32 %5, 1:i32
  loop ^1 (%1:i32, %3:i64) 0:i32, 0:i64 {
    %2 = slt.i1 %1, %6
    if ^2 %2 { exit ^2 } else { exit ^1 }
    store argument[0]:ptr, %3, 1:i8
    %4 = add.i32 %1, 1:i32
    %7 = add.i64 %3, 1:i64
    next %4, %7
  })"));
}

TEST_CASE("narrow_offsets counts elements in 32 bits, and keeps a small constant apart") {
  expect(narrow_offsets, entry(R"(
    %0 = mul.i64 index[0]:i64, argument[3]:i64
    %1 = add.i64 %0, index[1]:i64
    %2 = mul.i64 %1, 4:i64
    %3 = add.i64 %2, 8:i64
    store argument[0]:ptr, %3, 1:f32)"),
         entry(R"(
    %0 = trunc.i32 index[0]:i64
    %1 = trunc.i32 argument[3]:i64
    %2 = mul.i32 %0, %1
    %3 = trunc.i32 index[1]:i64
    %4 = add.i32 %2, %3
    %5 = sext.i64 %4
    %6 = mul.i64 %5, 4:i64
    %7 = add.i64 %6, 8:i64
    store argument[0]:ptr, %7, 1:f32)"));
}

}  // namespace
}  // namespace kc::test
