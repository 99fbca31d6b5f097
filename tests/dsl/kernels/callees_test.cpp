// Function pointers, virtual calls and std::function, which each launch resolves.
#include <cmath>
#include <functional>
#include <memory>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

int twice(int x) { return 2 * x; }
int square(int x) { return x * x; }
int reads_input(int) { return std::getchar(); }

struct State {
  std::vector<int> values = std::vector<int>(size, 3);
  int shift = 1;
};

struct Law {
  virtual ~Law() = default;
  virtual int at(int i, const State& state) const = 0;
  virtual std::array<int, 2> both(int i, const State& state) const { return {at(i, state), -i}; }
};

struct Linear : Law {
  explicit Linear(int s) : slope(s) {}
  int at(int i, const State& state) const override { return slope * i + state.shift; }
  int scaled(int i) const { return slope * i; }
  int slope;
};

struct Label {
  virtual ~Label() = default;
  virtual int id() const { return label; }
  int label = 77;
};

struct Tabulated : Label, Law {
  int id() const override { return -label; }
  int at(int i, const State& state) const override { return table[i] * state.values[i] + id(); }
  kc::Array<const int> table = scrambled();
};

struct Sum : Law {
  Sum(std::shared_ptr<Law> a, std::shared_ptr<Law> b) : left(std::move(a)), right(std::move(b)) {}
  int at(int i, const State& state) const override {
    return left->at(i, state) + (right ? right->at(i / 2, state) : 0);
  }
  std::shared_ptr<Law> left, right;
};

template <class Derived>
struct Forwarding : Law {  // NOLINT(bugprone-crtp-*)
  int at(int i, const State&) const override { return static_cast<const Derived*>(this)->value(i); }
};

struct Cubic : Forwarding<Cubic> {
  int value(int i) const { return factor * i * i * i; }
  int factor = 3;
};

struct Counting : Law {
  int at(int, const State&) const override { return ++calls; }
  mutable int calls = 0;
};

using Function = std::function<int(int)>;

Function compose(Function outer, Function inner) {
  return [outer = std::move(outer), inner = std::move(inner)](int x) { return outer(inner(x)); };
}

int (*chosen)(int) = twice;
constexpr std::array<int (*)(int), 2> constant_table{square, twice};

template <class F>
std::string refusal_of(F f) {
  return fault_of<kc::CompileError>(size, f);
}

}  // namespace

TEST_CASE("a function pointer is resolved at each launch") {
  for (int (*f)(int) : {twice, square, +[](int x) { return x - 1; }, twice}) {
    check_against_host([=](int i) { return f(i) + f(3); });
    chosen = f;
    check_against_host([](int i) { return chosen(i); });
  }
  for (double (*f)(double) : std::initializer_list<double (*)(double)>{std::sqrt, std::floor})
    check_against_host([=](int i) { return f(i / 3.0); });
}

TEST_CASE("a null function pointer can be tested, and calling it is a fault") {
  const kc::Array<int> out(size);
  for (int (*f)(int) : {square, static_cast<int (*)(int)>(nullptr)}) {
    check_against_host([=](int i) { return f ? f(i) : -1; });
    CHECK_THAT(fault_of<kc::BoundsError>(size, [=](int i) { out[i] = f(i); }), contains(f ? "no fault" : "is null"));
  }
}

TEST_CASE("a virtual call follows the object, to any depth and through any base") {
  const State state;
  const auto linear = std::make_shared<Linear>(3);
  std::shared_ptr<Law> tree = std::make_shared<Tabulated>();
  std::vector<std::shared_ptr<Law>> laws{linear, tree, std::make_shared<Linear>(-2),
                                         std::make_shared<Sum>(tree, nullptr)};
  for (int depth = 0; depth < 5; ++depth) laws.push_back(tree = std::make_shared<Sum>(linear, tree));
  for (const std::shared_ptr<Law>& law : laws) {
    check_against_host([&](int i) { return law->at(i, state); });
    check_against_host([&, &same = *law](int i) { return same.both(i, state); });
  }
}

TEST_CASE("a virtual function may cast its object down to the class that its template names") {
  const std::unique_ptr<Law> law = std::make_unique<Cubic>();
  const State state;
  check_against_host([&](int i) { return law->at(i % 100, state); });
}

TEST_CASE("a kernel's own objects have virtual functions too") {
  const State state;
  const Linear captured(4);
  const std::vector<Linear> many(size, Linear(2));
  const auto through_base = [&](const Law& law, int i) { return law.both(i, state)[0]; };
  check_against_host([&](int i) { return through_base(Linear(i), 2) + many[i].at(i, state); });
  check_against_host([=, &state](int i) {
    const Linear copy = captured;  // NOLINT(performance-*)
    return through_base(copy, i) + through_base(captured, 1) + state.shift;
  });
}

TEST_CASE("a std::function may hold any callable, and other std::functions") {
  const kc::Array<int> table = scrambled(201);
  const std::vector<int> values(size, 5);
  const Linear linear(6);
  int shift = 4;
  const Function small = [shift](int x) { return x + shift; },
                 large = [=](int x) { return table[std::abs(x) % 201] + values[1]; };
  const auto by_value = [](Function f, int i) { return f(i); };  // NOLINT(performance-*)
  for (const Function& f :
       {Function(square), small, large, Function(std::negate<>()), compose(small, large),
        compose(compose(large, twice), compose(small, small)), Function(std::bind_front(&Linear::scaled, &linear))})
    check_against_host([=](int i) { return f(i) + by_value(f, 1); });

  const Function empty;
  const kc::Array<int> out(size);
  check_against_host([&](int i) { return empty ? empty(i) : 7; });
  CHECK_THAT(fault_of<kc::CheckError>(1, [&](int i) { out[i] = empty(i); }), contains("bad_function_call"));
}

TEST_CASE("a launch's arguments may pick the callee from a table") {
  struct Material {
    int density;
    Function law;
  };
  const State state;
  const std::array<int (*)(int), 2> fixed{twice, square};
  const std::vector<int (*)(int)> pointers{square, twice};
  const std::vector<Function> functions{compose(twice, square), [shift = 4](int x) { return x + shift; }};
  const std::vector<Material> materials{{7, square}, {8, functions[1]}};
  const std::array<std::unique_ptr<Law>, 2> owned{std::make_unique<Cubic>(), std::make_unique<Tabulated>()};
  const std::vector<std::shared_ptr<Law>> laws{std::make_shared<Tabulated>(), std::make_shared<Linear>(3)};
  for (int step = 0; step < 3; ++step) {
    check_against_host([&](int i) { return fixed[step % 2](i) + pointers.at(step / 2)(i) + functions[step % 2](i); });
    check_against_host([=](int i) { return constant_table[step % 2](i); });
    check_against_host([&](int i) { return materials[step % 2].law(i) + materials[i % 2].density; });
    check_against_host([&](int i) { return owned[step % 2]->at(i % 99, state) + laws[step % 2]->at(i, state); });
  }
  check_against_host([&](int i) { return laws.back()->at(i, state) + laws[0]->at(i, state); });

  const kc::Array<int> out(size);
  std::vector<std::shared_ptr<Law>> fewer = laws;
  for (const int mode : {1, 1, 1, -1}) {
    const bool is_there = mode >= 0 && mode < std::ssize(fewer);
    CHECK_THAT(fault_of<kc::BoundsError>(size, [&](int i) { out[i] = fewer[mode]->at(i, state); }),
               contains(is_there ? "no fault" : "is outside 'fewer'"));
    if (!fewer.empty()) fewer.pop_back();
  }
}

TEST_CASE("a callee that no kernel can run is named, with the reason") {
  const State state;
  const kc::Array<int> out(size);
  int (*const f)(int) = out.size() > 0 ? reads_input : twice;
  CHECK_THAT(refusal_of([=](int i) { out[i] = f(i); }),
             contains("reads_input") && contains("'getchar'") && contains("callees_test.cpp:"));

  const auto cycle = std::make_shared<Sum>(std::make_shared<Counting>(), nullptr);
  const auto work = [&](int i) { out[i] = cycle->at(i, state); };
  CHECK_THAT(refusal_of(work), contains("Counting::at") && contains("calls' is shared by every index"));
  cycle->left = cycle;
  CHECK_THAT(refusal_of(work), contains("may form a cycle"));
  cycle->left = std::make_shared<Linear>(1);
  CHECK(refusal_of(work) == "no fault");
}
