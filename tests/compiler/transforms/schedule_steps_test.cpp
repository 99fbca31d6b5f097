#include "compiler/transforms/schedule_steps.hpp"

#include "compiler/analysis/access_groups.hpp"
#include "compiler/analysis/privatisable.hpp"
#include "tests/compiler/ir/expect.hpp"

namespace kc::test {
namespace {

using namespace analysis;
using namespace transforms;

std::string line(const std::string& operation) { return operation + "\n"; }

/// The constants in the offsets of each group, as in "0 4, 16 20".
std::string groups_in(const std::string& body, bool disjoint = true) {
  const ir::Module module =
      module_of(entry("%0 = mul.i64 index[1]:i64, 32:i64\n%4 = add.i64 %0, 4:i64\n%8 = add.i64 %0, 8:i64\n" + body));
  std::string text;
  for (const AccessGroup& group : find_access_groups(module, disjoint, [](const ir::Node&) { return true; }))
    for (const ir::Node* access : group)
      text += (text.empty() ? "" : access == group[0] ? ", " : " ") + std::to_string(split_offset(*access).constant);
  return text;
}

TEST_CASE("jam shares what neighbours have in common, and keeps one loop") {
  const std::string sum = R"(%1:f32 = loop ^1 (%2:i64, %3:f32) 0:i64, 0:f32 {
    %4 = eq.i1 %2, argument[2]:i64
    if ^2 %4 {
      exit ^1 %3
    } else {
      exit ^2
    }
    %5 = load.f32 argument[0]:ptr, %2
    %6 = load.f32 argument[1]:ptr, index[0]:i64
    %7 = fma.f32 %5, %6, %3
    %8 = add.i64 %2, 4:i64
    next %8, %7
  }
  store argument[1]:ptr, index[0]:i64, %1)";
  std::map<ir::Op, int> counts;
  ir::Module jammed = module_of(entry(sum));
  jam(jammed, {.axis = 0, .count = 3});
  CHECK(!find_problem(jammed));
  walk(jammed, [&](const ir::Node& node) { ++counts[node.op]; });
  CHECK(counts[ir::Op::Loop] == 1);
  CHECK(counts[ir::Op::Load] == 4);
  CHECK(counts[ir::Op::Fma] == 3);
  CHECK(counts[ir::Op::Store] == 3);
}

TEST_CASE("jam refuses indices that may part ways or fault") {
  const std::string branch = "%0 = slt.i1 index[0]:i64, 5:i64\nif ^1 %0 {\nprint\nexit ^1\n} else {\nexit ^1\n}";
  CHECK(!can_jam(module_of(entry(branch)), 0));
  CHECK(can_jam(module_of(entry(branch)), 1));
  CHECK(!can_jam(module_of(entry("%0 = check_index.i64[0] index[1]:i64, argument[2]:i64")), 0));
}

TEST_CASE("unrolling the last axis makes its index a constant") {
  expect([](ir::Module& module) { unroll_last_axis(module, 2); }, entry("print index[0]:i64, index[1]:i64"),
         entry("print index[0]:i64, 0:i64\nprint index[0]:i64, 1:i64"));
}

TEST_CASE("a load is reused only from an array that is never written") {
  const auto twice = [](const std::string& array) {
    return entry("%0 = load.f32 " + array + ", 0:i64\nstore argument[1]:ptr, 4:i64, %0\n%1 = load.f32 " + array +
                 ", 0:i64\nprint %1");
  };
  expect(reuse_loads, twice("argument[0]:ptr"),
         entry("%0 = load.f32 argument[0]:ptr, 0:i64\nstore argument[1]:ptr, 4:i64, %0\nprint %0"));
  expect_unchanged(reuse_loads, twice("argument[1]:ptr"));
}

TEST_CASE("a stored value is forwarded, and the store dropped if another overwrites it") {
  const std::string code = entry(R"(store argument[0]:ptr, 0:i64, argument[4]:i32
    store argument[1]:ptr, 0:i64, 5:i32
    %0 = load.i32 argument[0]:ptr, 0:i64
    %1 = add.i32 %0, 1:i32
    store argument[0]:ptr, 0:i64, %1)");
  expect([](ir::Module& module) { forward_memory(module, true); }, code, entry(R"(store argument[1]:ptr, 0:i64, 5:i32
    %1 = add.i32 argument[4]:i32, 1:i32
    store argument[0]:ptr, 0:i64, %1)"));
  expect_unchanged([](ir::Module& module) { forward_memory(module, false); }, code);
}

TEST_CASE("a branch becomes a select only where the index has already stored") {
  const auto forward = [](ir::Module& module) { forward_memory(module, true); };
  const std::string test = line("%0 = slt.i1 argument[4]:i32, 0:i32"),
                    branch = "if ^1 %0 {\nstore argument[0]:ptr, 0:i64, 7:i32\nexit ^1\n} else {\nexit ^1\n}";
  expect(forward, entry(test + line("store argument[0]:ptr, 0:i64, argument[4]:i32") + branch),
         entry(test + "%1 = select.i32 %0, 7:i32, argument[4]:i32\nstore argument[0]:ptr, 0:i64, %1"));
  expect_unchanged(forward,
                   entry(test + "%1 = load.i32 argument[0]:ptr, 0:i64\nstore argument[1]:ptr, 0:i64, %1\n" + branch));
}

/// A loop whose counter %2 goes from `first` up to the argument `m`.
std::string counted_loop(const std::string& first, const std::string& body) {
  return "loop ^1 (%2:i64) " + first +
         " {\n%3 = slt.i1 %2, argument[2]:i64\nif ^2 %3 {\nexit ^2\n} else {\nexit ^1\n}\n" + body +
         "\n%9 = add.i64 %2, 1:i64\nnext %9\n}";
}

/// For each loop of the entry, how many such operations it holds.
std::vector<std::size_t> counts_in_loops(const ir::Module& module, ir::Op op) {
  CHECK(!find_problem(module));
  std::vector<std::size_t> counts;
  walk(module, [&](const ir::Node& loop) {
    if (loop.op == ir::Op::Loop)
      counts.push_back(count_nodes(loop.regions[0], [&](const ir::Node& node) { return node.op == op; }));
  });
  return counts;
}

TEST_CASE("an element that a loop updates is carried, unless another access may meet it") {
  for (const bool disjoint : {true, false}) {
    ir::Module module = module_of(entry(counted_loop("0:i64", R"(%4 = load.i8 argument[0]:ptr, %2
      %5 = load.i8 argument[1]:ptr, index[0]:i64
      %6 = add.i8 %5, %4
      store argument[1]:ptr, index[0]:i64, %6)")));
    hoist_accesses(module, disjoint);
    CHECK(counts_in_loops(module, ir::Op::Store) == std::vector<std::size_t>{!disjoint});
  }
}

TEST_CASE("a loop that starts at a loaded value gets a guard and a copy without its check") {
  ir::Module module = module_of(entry(line("%0 = load.i64 argument[0]:ptr, index[0]:i64") + counted_loop("%0", R"(
    %4 = check_index.i64[0] %2, argument[3]:i64
    store argument[1]:ptr, %4, 1:i8)")));
  guard_loops(module, false, nullptr);
  CHECK(counts_in_loops(module, ir::Op::CheckIndex) == std::vector<std::size_t>{0, 1});
}

TEST_CASE("a loop that is partly unrolled is followed by one for the other trips") {
  ir::Module module = module_of(entry(counted_loop("0:i64", "store argument[1]:ptr, %2, 1:i8")));
  unroll_partly(module.entry(), {{module.entry().region()[0], 4}});
  CHECK(counts_in_loops(module, ir::Op::Store) == std::vector<std::size_t>{4, 1});
}

TEST_CASE("the unrolled copy of a loop that only reads makes one test for its checks") {
  const std::string gather = R"(%4 = load.i64 argument[0]:ptr, %2
    %5 = check_index.i64[0] %4, argument[3]:i64
    %6 = load.i8 argument[1]:ptr, %5
    )";
  const auto checks_after = [](const std::string& body) {
    ir::Module module = module_of(entry(counted_loop("0:i64", body)));
    unroll_partly(module.entry(), {{module.entry().region()[0], 4}});
    return counts_in_loops(module, ir::Op::CheckIndex);
  };
  CHECK(checks_after(gather) == std::vector<std::size_t>{0, 1});
  CHECK(checks_after(gather + "store argument[0]:ptr, %5, %6") == std::vector<std::size_t>{4, 1});
}

TEST_CASE("arithmetic on bytes is narrowed as far as it fits") {
  const std::string byte = line("%0 = load.i8 argument[0]:ptr, 0:i64");
  expect(
      narrow_arithmetic, entry(byte + "%1 = zext.i32 %0\n%2 = mul.i32 %1, 257:i32\n%3 = add.i32 %2, 1:i32\nprint %3"),
      entry(byte + "%1 = zext.i16 %0\n%2 = mul.i16 %1, 257:i16\n%4 = zext.i32 %2\n%3 = add.i32 %4, 1:i32\nprint %3"));
}

TEST_CASE("a group of accesses ends at what might see or change their elements") {
  const std::string first = line("%1 = load.f32 argument[0]:ptr, %4"),
                    second = line("%2 = load.f32 argument[0]:ptr, %0");
  CHECK(groups_in(first + second) == "0 4");
  CHECK(groups_in(first + line("store argument[0]:ptr, %8, %1") + second) == "0 4");
  CHECK(groups_in(first + line("store argument[0]:ptr, %0, %1") + second).empty());
  CHECK(groups_in(first + line("store argument[0]:ptr, argument[2]:i64, %1") + second).empty());
  CHECK(groups_in(first + line("store argument[1]:ptr, %0, %1") + second) == "0 4");
  CHECK(groups_in(first + line("store argument[1]:ptr, %0, %1") + second, false).empty());
  CHECK(groups_in(first + line("%3 = check_index.i64[0] %0, argument[2]:i64") + second).empty());
  const std::string store = line("store argument[0]:ptr, %4, 1:f32"),
                    next_store = line("store argument[0]:ptr, %8, 2:f32");
  CHECK(groups_in(store + second + next_store) == "4 8");
  CHECK(groups_in(store + first + next_store).empty());
  CHECK(groups_in(store + second + next_store + first) == "4 8");
  const auto if_ = [](const std::string& arm) {
    return "%9 = eq.i1 %0, 0:i64\nif ^1 %9 {\n" + arm + "exit ^1\n} else { exit ^1 }\n";
  };
  CHECK(groups_in(store + if_(second) + next_store) == "4 8");
  CHECK(groups_in(store + if_(first) + next_store).empty());
  CHECK(groups_in(store + if_("print\n") + next_store).empty());
}

TEST_CASE("an array can be privatised only if nothing else is done with it") {
  const auto can_privatise_first = [](const std::string& rest) {
    return privatisable_arguments(module_of(entry("%0 = atomic_add.i32 argument[0]:ptr, 0:i64, 1:i32\n" + rest)))[0] ==
           ir::Type::I32;
  };
  CHECK(can_privatise_first("%1 = load.i32 argument[1]:ptr, 0:i64"));
  CHECK(!can_privatise_first("print %0"));
  CHECK(!can_privatise_first("%1 = load.i32 argument[0]:ptr, 0:i64"));
  CHECK(!can_privatise_first("%1 = atomic_add.f32 argument[0]:ptr, 4:i64, 1:f32"));
}

}  // namespace
}  // namespace kc::test
