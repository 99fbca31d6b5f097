// In random nests of barriers, shuffles and checks, whichever check fails, a group leaves together. If it does not, the
// stand-in ends the process.
#include <fmt/format.h>

#include <random>

#include "tests/runtime/devices/cuda/harness.hpp"

using namespace kc;

namespace {

constexpr int groups = 4, threads = 40;

/// Writes a function in which each thread keeps a value in its own element of a. Check k fails if n is k, in one
/// thread.
class RandomGroups {
 public:
  explicit RandomGroups(unsigned seed) : random_(seed) {}

  std::string text() {
    global_ =
        define(fmt::format("add.i64 {}, thread[0]:i64", define(fmt::format("mul.i64 index[0]:i64, {}:i64", threads))));
    own_ = define(fmt::format("mul.i64 {}, 4:i64", global_));
    for (int i = 0; i < 3; ++i) construct(3, false);
    return fmt::format("group [{}]\nfunction \"f\" () () {{\n{}exit ^0\n}}", threads, text_);
  }

  int checks() const { return checks_; }

 private:
  struct Open {
    int label;
    bool is_loop;
    std::string uniform;  ///< A value that the whole group agrees on.
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool is_parted() const { return parted_until_ < open_.size(); }

  std::string define(const std::string& operation) {
    text_ += fmt::format("%{} = {}\n", count_, operation);
    return fmt::format("%{}", count_++);
  }

  std::string condition(bool varies) {
    const std::string value =
        define(fmt::format("add.i64 {}, {}:i64", varies ? global_ : open_.back().uniform, below(5)));
    return define(fmt::format("ne.i1 {}, 0:i64", define(fmt::format("urem.i64 {}, {}:i64", value, 3 + below(3)))));
  }

  void exit_unless(const std::string& holds, int label) {
    text_ += fmt::format("if ^{0} {1} {{\nexit ^{0}\n}} else {{\n", count_++, holds);
    if (below(3) == 0) check();
    text_ += fmt::format("exit ^{}\n}}\n", label);
  }

  void check() {
    const std::string other_check = define(fmt::format("ne.i1 argument[5]:i64, {}:i64", checks_++));
    const std::string other_thread = define(fmt::format("ne.i1 {}, {}:i64", global_, below(groups * threads)));
    text_ += fmt::format("require[division] {}, {}:i64\n",
                         define(fmt::format("or.i1 {}, {}", other_check, other_thread)), checks_);
  }

  void work(bool shuffles) {
    std::string value = define("load.i32 argument[0]:ptr, " + own_);
    if (below(2)) check();
    if (shuffles)
      value = define(fmt::format("shuffle.i32 {}, {}", value,
                                 define(below(2) ? "xor.i64 thread[0]:i64, 5:i64" : "sub.i64 39:i64, thread[0]:i64")));
    value = define(fmt::format("add.i32 {}, {}:i32", define(fmt::format("mul.i32 {}, 3:i32", value)), below(99)));
    text_ += fmt::format("store argument[0]:ptr, {}, {}\n", own_, value);
  }

  /// Some threads may leave a construct early if the rest then wait for nothing until its end.
  void leave() {
    std::size_t target = is_parted() ? parted_until_ + below(open_.size() - parted_until_) : below(open_.size());
    const bool varies = below(2) == 0;
    if (varies && !is_parted()) {
      if (open_.back().is_loop) return;
      for (std::size_t i = target; i < open_.size(); ++i) target = open_[i].is_loop ? i + 1 : target;
      parted_until_ = target = std::max<std::size_t>(target, 1);
    }
    exit_unless(condition(varies), open_[target].label);
  }

  void statements(int depth) {
    for (std::size_t left = 2 + below(4); left > 0; --left) {
      switch (below(depth > 0 ? 7 : 5)) {
        case 0: work(false); break;
        case 1: work(!is_parted()); break;
        case 2: text_ += is_parted() ? "" : "barrier\n"; break;
        case 3: check(); break;
        case 4: leave(); break;
        default: construct(depth - 1, below(4) == 0);
      }
    }
  }

  void construct(int depth, bool varies) {
    const std::size_t kind = below(3), level = open_.size();
    const std::string holds = kind == 0 ? condition(varies) : "";
    const int label = count_++;
    open_.push_back({label, kind == 2, open_.back().uniform});
    if (varies) parted_until_ = std::min(parted_until_, level);
    if (kind == 2) {
      const std::string counter = fmt::format("%{}", count_++);
      text_ += fmt::format("loop ^{} ({}:i64) 0:i64 {{\n", label, counter);
      exit_unless(define(fmt::format("sle.i1 {}, index[0]:i64", counter)), label);
      open_.back().uniform = define(fmt::format("add.i64 {}, {}", counter, open_.back().uniform));
      statements(depth);
      text_ += fmt::format("next {}\n}}\n", define(fmt::format("add.i64 {}, 1:i64", counter)));
    } else {
      text_ += fmt::format("{} ^{} {} {{\n", kind == 0 ? "if" : "block", label, holds);
      for (std::size_t arm = kind; arm < 2; ++arm) {
        statements(depth);
        text_ += fmt::format("exit ^{}\n}}{}\n", label, arm == 0 ? " else {" : "");
      }
    }
    open_.pop_back();
    if (parted_until_ == level) parted_until_ = SIZE_MAX;
  }

  std::mt19937 random_;
  int count_ = 1, checks_ = 0;
  std::string text_, global_, own_;
  std::vector<Open> open_{{0, false, "index[0]:i64"}};
  std::size_t parted_until_ = SIZE_MAX;  ///< The threads go separate ways until this one of `open_` ends.
};

}  // namespace

TEST_CASE("random groups agree with the interpreter, whichever check fails") {
  const char* wanted = std::getenv("KERNELC_TEST_SEEDS");
  int faults = 0;
  for (int seed = 0; seed < (wanted ? std::stoi(wanted) : 8); ++seed) {
    RandomGroups generator(seed);
    const std::string text = generator.text();
    test::TextKernel kernel(text);
    for (int failing = -1; failing < generator.checks(); ++failing) {
      CAPTURE(seed, failing, text);
      const auto run = [&](const char* device) -> std::string {
        const Array<int> values = array(test::counting(groups * threads));
        try {
          kernel({groups}, {.a = values, .n = failing}, device);
          return fmt::format("{}", fmt::join(values.to_vector(), " "));
        } catch (const ArithmeticError& error) {
          ++faults;
          return error.what();
        }
      };
      CHECK(run("cuda") == run("interpreter"));
    }
  }
  CHECK(faults > 20);
}
