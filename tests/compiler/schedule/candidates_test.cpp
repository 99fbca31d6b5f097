#include "compiler/schedule/candidates.hpp"

#include "compiler/ir/bytes.hpp"
#include "tests/compiler/ir/expect.hpp"

namespace kc::test {
namespace {

using namespace schedule;

constexpr Target cpu{.kind = DeviceKind::Cpu, .threads = 2, .vector_bytes = 32}, gpu{.kind = DeviceKind::Gpu};

/// A kernel with the arguments of `header`, whose arrays do not overlap.
struct Kernel {
  explicit Kernel(const std::string& body) : source(module_of(entry(body))) {}

  std::vector<std::string> names(const Target& target) const {
    std::vector<std::string> all;
    for (const Candidate& one : candidates(specialised, target).ranked)
      all.push_back(name_of(one.steps) + (one.keeps_bits ? "" : " rounds"));
    return all;
  }

  /// For a launch of one row of `count` indices, and arrays of `bytes` each, at `address`.
  std::string choice(const Target& target, std::int64_t count, std::int64_t bytes, ir::Bits address = 0,
                     Policy policy = {}) const {
    const std::array<std::int64_t, 2> shape{1, count};
    const std::array<ir::Bits, 5> slots{address, address, ir::Bits(bytes / 4), ir::Bits(bytes / 4), 0};
    const std::array<ArrayExtent, 2> arrays{{{0, 0, 0, bytes, {.reads = true}}, {1, 0, 0, bytes, {.reads = true}}}};
    const LaunchFacts launch(shape, count, slots, std::span<const ArrayExtent>(arrays));
    // The list goes through its stored form, as it does in the runtime.
    const Candidates stored = Candidates::from_bytes(candidates(specialised, target).bytes(), slots.size());
    return name_of(choose(source, stored, target, launch, policy).value().steps);
  }

  ir::Module source;
  SpecialisedKernel specialised{source, {.bindings = {.arguments = {{}, {}, {}, {}, {}}}, .disjoint = true}};
};

const std::string copy = R"(
  %0 = check_index.i64[0] index[1]:i64, argument[2]:i64
  %1 = mul.i64 %0, 4:i64
  %2 = load.f32 argument[0]:ptr, %1
  store argument[1]:ptr, %1, %2)";

std::string tally(const std::string& type) {
  return R"(
    %0 = load.i64 argument[0]:ptr, index[1]:i64
    %1 = mul.i64 %0, 4:i64
    %2 = atomic_add.)" +
         type + " argument[1]:ptr, %1, 1:" + type;
}

bool has(const std::vector<std::string>& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

TEST_CASE("every set of steps has a name that reads back") {
  for (std::uint32_t bits = 0; bits <= StepSet::all().bits; ++bits)
    REQUIRE(parse_steps(name_of({bits})) == StepSet{bits});
  for (const char* bad : {"", "narrow+", "+", "Narrow", "narrow coarsen"}) CHECK_FALSE(parse_steps(bad));
}

TEST_CASE("the last candidate of each target has every check") {
  for (const Target& target : {Target{}, cpu, gpu}) CHECK(Kernel(copy).names(target).back() == "checked");
}

TEST_CASE("privatising keeps the bits of integers, and not those of floats") {
  for (const Target& target : {cpu, gpu}) {
    CHECK(has(Kernel(tally("i32")).names(target), "privatise"));
    CHECK(has(Kernel(tally("f32")).names(target), "privatise rounds"));
    CHECK_FALSE(has(Kernel(copy).names(target), "privatise"));
  }
}

TEST_CASE("a GPU takes the first candidate whose conditions hold") {
  const Kernel kernel(copy);
  CHECK(kernel.choice(gpu, 1000, 4000) == "narrow+vector-accesses");
  CHECK(kernel.choice(gpu, 1000, 4000, 4) == "narrow");
  CHECK(kernel.choice(gpu, 1000, std::int64_t{1} << 32) == "vector-accesses");
  CHECK(kernel.choice(gpu, 1001, 4000) == "checked");
}

TEST_CASE("a forced step is taken where it does not pay, but not where it is illegal") {
  const Policy privatise{.allowed = *parse_steps("privatise"), .is_forced = true};
  constexpr Target many_threads{.kind = DeviceKind::Cpu, .threads = 64, .vector_bytes = 32};
  CHECK(Kernel(tally("i32")).choice(many_threads, 1 << 20, 1 << 28) == "plain");
  CHECK(Kernel(tally("i32")).choice(many_threads, 1 << 20, 1 << 28, 0, privatise) == "privatise");
  const Policy vectors{.allowed = *parse_steps("vector-accesses"), .is_forced = true};
  CHECK(Kernel(copy).choice(gpu, 1000, 4000, 0, vectors) == "vector-accesses");
  CHECK(Kernel(copy).choice(gpu, 1000, 4000, 4, vectors) == "plain");
}

TEST_CASE("the time that a launch is expected to take follows the lengths of its loops") {
  const auto stretch = [](const std::string& end, ir::Bits bound, std::int64_t bytes) {
    const Kernel kernel("%0 = " + end + R"(
      loop ^1 (%1:i64) 0:i64 {
        %2 = slt.i1 %1, %0
        if ^2 %2 { exit ^2 } else { exit ^1 }
        store argument[1]:ptr, %1, 1:i8
        %3 = add.i64 %1, 1:i64
        next %3
      })");
    const std::array<std::int64_t, 2> shape{1, 8};
    const std::array<ir::Bits, 5> slots{0, 0, 0, 0, bound};
    const std::array<ArrayExtent, 1> arrays{{{1, 0, 0, bytes, {.writes = true}}}};
    const Candidates stored = Candidates::from_bytes(candidates(kernel.specialised, cpu).bytes(), slots.size());
    return loop_stretch(kernel.source, stored.conditions, {shape, 8, slots, std::span<const ArrayExtent>(arrays)});
  };
  const std::string argument = "sext.i64 argument[4]:i32", loaded = "load.i64 argument[0]:ptr, index[1]:i64";
  CHECK(stretch(argument, 1 << 20, 0) == 1024 * stretch(argument, 1 << 10, 0));
  CHECK(stretch(argument, 64, 1 << 30) < 1);
  CHECK(stretch(loaded, 1 << 20, 64) == 1);
  CHECK(stretch(loaded, 0, 1 << 30) > 1000);
}

TEST_CASE("lowering records a schedule in the IR, whose text reads back") {
  const auto text_of = [](const std::string& body, const Target& target, const Schedule& schedule) {
    const std::string text = ir::print(lower(Kernel(body).specialised, target, schedule).value().body);
    CHECK(ir::print(ir::parse(text)) == text);
    return text;
  };
  CHECK_THAT(text_of(copy, gpu, {.steps = *parse_steps("narrow+vector-accesses")}),
             contains("coarsened 1 by 4\nnarrow\n") && contains("load_vector") && !contains("check_index"));
  const std::string privatised = "argument \"b\" buffer ptr 0 32 4 1 privatised\n";
  CHECK_THAT(text_of(tally("i32"), gpu, {.steps = *parse_steps("privatise")}), contains(privatised));
  CHECK_THAT(text_of(tally("i32"), cpu, {.steps = *parse_steps("privatise"), .privatised = 2}), contains(privatised));
  CHECK_THAT(text_of(copy, cpu, {.steps = *parse_steps("stream"), .streamed = 2}), contains("0 32 4 1 streamed\n"));
}

TEST_CASE("a stored list of candidates that is cut short is refused") {
  const std::string bytes = candidates(Kernel(copy).specialised, gpu).bytes();
  for (std::size_t size = 0; size < bytes.size(); ++size)
    REQUIRE_THROWS_AS(Candidates::from_bytes(bytes.substr(0, size), 5), ir::BadBytes);
}

}  // namespace
}  // namespace kc::test
