// Random nests of blocks, ifs and loops give on CUDA what they give on the interpreter.
#include <fmt/format.h>

#include <random>

#include "tests/runtime/devices/cuda/harness.hpp"

using namespace kc;

namespace {

/// Writes a function of i32 values in which index i loads and stores only a[4 * i] to a[4 * i + 3].
class RandomFunction {
 public:
  explicit RandomFunction(unsigned seed) : random_(seed) {}

  std::string text() {
    visible_ = {define("trunc.i32 index[0]:i64"), "3:i32"};
    row_ = define("mul.i64 index[0]:i64, 16:i64");
    for (int i = 0; i < 4; ++i) {
      construct(4);
      store();
    }
    return "function \"f\" () () {\n" + text_ + "exit ^0\n}";
  }

 private:
  struct Target {
    int label;
    std::size_t results;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string fresh() { return fmt::format("%{}", count_++); }
  std::string any() { return visible_[visible_.size() - 1 - below(std::min<std::size_t>(visible_.size(), 6))]; }
  std::string element() { return define(fmt::format("add.i64 {}, {}:i64", row_, 4 * below(4))); }

  std::string define(const std::string& operation) {
    const std::string name = fresh();
    text_ += fmt::format("{} = {}\n", name, operation);
    return name;
  }

  std::vector<std::string> several(std::size_t count, std::string (RandomFunction::*make)()) {
    std::vector<std::string> values;
    while (values.size() < count) values.push_back((this->*make)());
    return values;
  }

  void store() { text_ += fmt::format("store argument[0]:ptr, {}, {}\n", element(), visible_.back()); }

  std::string condition() {
    const std::string bits = define(fmt::format("and.i32 {}, {}:i32", any(), 1 + below(7)));
    return define(fmt::format("ne.i1 {}, 0:i32", bits));
  }

  void exit(const Target& target) {
    text_ += fmt::format("exit ^{} {}\n", target.label, fmt::join(several(target.results, &RandomFunction::any), ", "));
  }

  void exit_unless(const std::string& holds, const Target& target) {
    text_ += fmt::format("if ^{0} {1} {{\nexit ^{0}\n}} else {{\n", count_++, holds);
    exit(target);
    text_ += "}\n";
  }

  void statements(int depth) {
    constexpr std::array operations{"add", "sub", "mul", "xor"};
    for (std::size_t left = below(6); left > 0; --left) {
      switch (below(depth > 0 ? 8 : 6)) {
        case 0: visible_.push_back(define("load.i32 argument[0]:ptr, " + element())); break;
        case 1: store(); break;
        case 2: {
          const std::string holds = condition();
          exit_unless(holds, targets_[below(targets_.size())]);
          break;
        }
        case 6:
        case 7: construct(depth - 1); break;
        default: {
          const auto operands = several(2, &RandomFunction::any);
          visible_.push_back(define(fmt::format("{}.i32 {}", operations[below(4)], fmt::join(operands, ", "))));
        }
      }
    }
  }

  void region(int depth) {
    const std::size_t outside = visible_.size();
    statements(depth);
    exit(targets_.back());
    visible_.resize(outside);
  }

  void loop(int depth) {
    const std::size_t outside = visible_.size(), count = below(4);
    const std::string counter = fresh();
    const auto parameters = several(count, &RandomFunction::fresh), starts = several(count, &RandomFunction::any);
    const char* comma = count ? ", " : "";
    text_ += fmt::format("loop ^{} ({}:i32{}{}{}) 0:i32{}{} {{\n", targets_.back().label, counter, comma,
                         fmt::join(parameters, ":i32, "), count ? ":i32" : "", comma, fmt::join(starts, ", "));
    visible_.push_back(counter);
    visible_.insert(visible_.end(), parameters.begin(), parameters.end());
    exit_unless(define(fmt::format("slt.i1 {}, {}", counter, define("trunc.i32 argument[5]:i64"))), targets_.back());
    statements(depth);
    const std::string advanced = define(fmt::format("add.i32 {}, 1:i32", counter));
    text_ += fmt::format("next {}{}{}\n", advanced, comma, fmt::join(several(count, &RandomFunction::any), ", "));
    visible_.resize(outside);
  }

  void construct(int depth) {
    const std::size_t kind = below(3);
    const std::string holds = kind == 0 ? condition() : "";
    const auto results = several(below(3), &RandomFunction::fresh);
    if (!results.empty()) text_ += fmt::format("{}:i32 = ", fmt::join(results, ":i32, "));
    targets_.push_back({count_++, results.size()});
    if (kind == 0) {
      text_ += fmt::format("if ^{} {} {{\n", targets_.back().label, holds);
      region(depth);
      text_ += "} else {\n";
      region(depth);
    } else if (kind == 1) {
      text_ += fmt::format("block ^{} {{\n", targets_.back().label);
      region(depth);
    } else {
      loop(depth);
    }
    text_ += "}\n";
    targets_.pop_back();
    visible_.insert(visible_.end(), results.begin(), results.end());
  }

  std::mt19937 random_;
  int count_ = 1;
  std::string text_, row_;
  std::vector<std::string> visible_;
  std::vector<Target> targets_;
};

}  // namespace

TEST_CASE("random control flow agrees with the interpreter") {
  const unsigned seed = GENERATE(range(0U, 12U));
  const std::string text = RandomFunction(seed).text();
  CAPTURE(seed, text);
  test::TextKernel kernel(text);
  const auto run = [&](const char* device) {
    const Array<int> values = array(test::counting(256));
    kernel({64}, {.a = values, .n = 3}, device);
    return values.to_vector();
  };
  CHECK(run("cuda") == run("interpreter"));
}
