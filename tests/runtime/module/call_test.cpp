// Each function gives in a module, packed now or by the first release, what it gives when compiled into the program.
#include <thread>

#include "tests/runtime/module/functions.hpp"
#include "tests/runtime/module/support.hpp"

using namespace kc;
using namespace kc::test;

namespace {

template <class T, int Rank>
void check_same(const Module::Value& got, const Array<T, Rank>& expected) {
  CHECK(got.as<Array<T, Rank>>().shape() == expected.shape());
  CHECK(got.as<Array<T, Rank>>().to_vector() == expected.to_vector());
}

Module each_module() { return Module::load(GENERATE(std::string(FRESH), frozen)); }

}  // namespace

TEST_CASE("a module's function takes its shape from its arguments, and returns a new array", "[calls]") {
  const Module module = each_module();
  const auto w = scrambled<float>(40 * 40).reshape(40, 40);
  const auto x = scrambled<float>(40, 0.5), bias = scrambled<float>(40, 3);
  for (const auto& view : {w, w.transpose(), w.slice(30, 2, -3), w.slice(0, 0)})
    check_same(module.launch("dense", view, x, bias, on_device()), dense(view, x, bias));
}

TEST_CASE("a module's functions write their arguments, which may overlap", "[calls]") {
  const Module module = each_module();
  auto y = scrambled<float>(64), expected = y.copy();
  const auto x = scrambled<float>(64, 0.25);
  for (int repeat = 0; repeat < 2; ++repeat) {
    module.launch("blas::axpy", 3, repeat ? y : x, y, on_device());
    blas::axpy(3, repeat ? expected : x, expected, {});
    check_same(y, expected);
  }
  const auto values = array<std::uint8_t>({1, 3, 3, 0, 3});
  const auto counts = array<unsigned>({9, 9, 9, 9});
  module.launch<void>("histogram", values, counts, on_device());
  CHECK(counts.to_vector() == std::vector<unsigned>{1, 1, 0, 3});
}

TEST_CASE("a module's functions return totals", "[calls]") {
  const Module module = each_module();
  const auto a = scrambled<double>(600).reshape(20, 30);
  CHECK(module.launch<double>("norm", a, on_device()) == norm(a));
  CHECK(module.launch<double>("norm", Array<double, 2>(), on_device()) == 0);
  const auto x = scrambled<float>(100);
  const Peak found = module.launch<Peak>("peak", x, Peak{-99, -1}, on_device());
  CHECK(found.value == 11);
  CHECK(found.at == peak(x, {-99, -1}).at);
}

TEST_CASE("a struct that looks like a complex number is still a struct") {
  struct Lookalike : Peak {
    float real() const { return value; }
    void imag(float) {}
  };
  const Module module = Module::load(FRESH);
  CHECK(module.launch<Lookalike>("peak", array({1.f, 5.f}), Lookalike{{-99, -1}}).at == 1);
}

TEST_CASE("a module's host code loops, copies, swaps and takes views", "[calls]") {
  const Module module = each_module();
  const auto start = scrambled<float>(9 * 12).reshape(9, 12);
  for (const int steps : {0, 1, 4})
    check_same(module.launch("diffuse", start, steps, on_device()), diffuse(start, steps));
}

TEST_CASE("a module's kernels have Consts, groups and scans", "[calls]") {
  const Module module = each_module();
  const auto x = array({0, 1, 2, 3, 4, 5});
  check_same(module.launch("powers", x, 3, on_device()), powers(x, 3));
  check_same(module.launch("powers", x, Const(5), on_device()), powers(x, 5));
  const auto many = scrambled<int>(5000);
  check_same(module.launch("group_sums", many.slice(0, 96), on_device()), group_sums(many.slice(0, 96)));
  check_same(module.launch("running_sums", many, on_device()), running_sums(many));
}

TEST_CASE("a module's kernels compute with every kind of number", "[calls]") {
  const Module module = each_module();
  const auto x = scrambled<std::int64_t>(23, 1001);
  const Table table{{5, -4, 3, -2, 1, 0, 70, 800}};
  const Array<int> extremes(4), expected(4);
  check_same(module.launch("integers", x, extremes, table, Mode::Negated, on_device()),
             integers(x, expected, table, Mode::Negated));
  check_same(extremes, expected);

  const auto v = scrambled<float>(23, 0.375);
  const auto halves = scrambled<half>(23), expected_halves = halves.copy();
  const std::complex<float> turn(0.5f, 2);
  for (const bool wide : {false, true})
    check_same(module.launch("reals", v, halves, turn, wide, on_device()), reals(v, expected_halves, turn, wide));
  CHECK(Module::Value(halves).bytes() == Module::Value(expected_halves).bytes());
}

TEST_CASE("a module's functions throw what they would in the program", "[calls]") {
  const Module module = each_module();
  const Array<float> two(2), three(3);
  CHECK(message_of<ShapeError>([&] { module.launch("blas::axpy", 1, two, three, on_device()); }) ==
        "x has 2 elements and y has 3");
  CHECK_THAT(
      message_of<BoundsError>([&] { module.launch("dense", Array<float, 2>(3, 3), two, three, on_device()).bytes(); }),
      contains("functions.cpp:") && contains("index 2 is outside 'x', whose extent is 2") && contains("'dense'"));
  CHECK_THAT(
      message_of<CheckError>([&] {
        module.launch("integers", array<std::int64_t>({13}), Array<int>(4), Table{}, Mode::Plain, on_device()).bytes();
      }),
      contains("assertion failed: v != 13"));
}

TEST_CASE("a module's launches go to a stream or into a graph, from any thread", "[calls]") {
  const Module module = Module::load(FRESH);
  const auto x = array({1.f, 2.f});
  const Array<float> y(2);
  const Stream stream(on_device().device);
  const Graph graph([&] { module.launch("blas::axpy", 2, x, y, on_device()); });
  CHECK(y.to_vector() == std::vector{0.f, 0.f});
  graph.replay();
  std::thread([&] { module.launch("blas::axpy", 1, x, y, Options{.stream = stream}); }).join();
  CHECK(y.to_vector() == std::vector{3.f, 6.f});
}

TEST_CASE("a module says what its functions take") {
  const Module module = each_module();
  REQUIRE(module.functions().size() == 12);
  CHECK(module.functions()[0].signature() ==
        "kc::Array<float> dense(kc::Array<const float, 2> w, kc::Array<const float> x, kc::Array<const float> bias)");
  CHECK(module.function("powers").signature() ==
        "kc::Array<std::int32_t> powers(kc::Array<const std::int32_t> x, kc::Const<std::int32_t> exponent)");
  CHECK(module.function("blas::axpy").parameters[2].type == Module::Type{Module::Element::of<float>(), 1, false});
  CHECK(module.function("peak").result == Module::Type{{Module::Element::Kind::Struct, 8}});
  CHECK_THAT(message_of<ModuleError>([&] { module.function("power"); }),
             contains("no function 'power': it has dense, "));
}

TEST_CASE("a call needs no types at compile time") {
  const Module module = Module::load(FRESH);
  const std::array numbers{1.f, 2.f, 3.f, 4.f};
  const Module::Element element = module.function("dense").parameters[0].type.element;
  const std::array<Index, 2> shape{2, 2};
  const auto row = std::span(shape).first(1);
  const std::array arguments{Module::Value::array(element, shape, numbers.data()),
                             Module::Value::array(element, row, numbers.data()), Module::Value::array(element, row)};
  const Module::Value result = module.call("dense", arguments);
  CHECK(result.shape()[0] == 2);
  CHECK(result.bytes() == Module::Value(array({5.f, 11.f})).bytes());
  CHECK(Module::Value(array({1, 2, 3, 4}).reshape(2, 2).transpose()).bytes() ==
        Module::Value(array({1, 3, 2, 4})).bytes());
  for (const auto kind : {Module::Element::Kind::Bool, Module::Element::Kind::Float, Module::Element::Kind::Complex})
    CHECK_THROWS_WITH(Module::Value::scalar({kind, 3}, numbers.data()), contains("kind of element and 3 bytes"));
}

TEST_CASE("arguments that do not fit are refused") {
  const Module module = Module::load(FRESH);
  const auto refusal = [&](const char* name, const auto&... arguments) {
    return message_of<ModuleError>([&] { module.launch(name, arguments...); });
  };
  const Array<float> x(2);
  const Array<int> whole(2);
  CHECK(refusal("dense", x, x, x) ==
        "argument 1 of 'dense', 'w', is kc::Array<float>, where kc::Array<const float, 2> is needed");
  CHECK_THAT(refusal("blas::axpy", 1, whole, x), contains("'x', is kc::Array<std::int32_t>, where"));
  CHECK_THAT(refusal("blas::axpy", 1, x, Array<const float>(x)), contains("const float>, where kc::Array<float> is"));
  CHECK_THAT(refusal("blas::axpy", x, x, x), contains("where float is needed"));
  CHECK_THAT(refusal("blas::axpy", true, x, x), contains("is bool, where float"));
  CHECK_THAT(refusal("powers", whole, 2.5), contains("is double, where std::int32_t"));
  CHECK_THAT(refusal("powers", whole, 1L << 31), contains("is 2147483648, which std::int32_t cannot hold"));
  CHECK_THAT(refusal("integers", Array<std::int64_t>(1), whole, Table{}, -1), contains("std::uint8_t cannot hold"));
  CHECK_THAT(refusal("peak", x, Table{}), contains("struct of 32 bytes, where struct of 8 bytes"));
  CHECK_THAT(refusal("norm"), contains("takes 1 argument, not 0: double norm("));
  CHECK_THAT(message_of<ModuleError>([&] { module.launch<int>("norm", Array<double, 2>()); }),
             contains("is double, where"));
}

TEST_CASE("a value is rounded once on its way to 16 bits") {
  const Module::Value past_midpoint = (1L << 40) + (1L << 32) + 1, far_past = (1UL << 62) + (1UL << 54) + 1;
  CHECK(past_midpoint.as<bfloat16>() == 0x1p40F + 0x1p33F);
  CHECK(far_past.as<bfloat16>() == 0x1p62F + 0x1p55F);
}

TEST_CASE("a Value that was moved from is empty") {
  std::array<Module::Value, 3> values{5, 2.5, array({1, 2})};
  std::shift_left(values.begin(), values.end(), 1);
  CHECK(values[0].as<double>() == 2.5);
  CHECK(values[1].as<Array<int>>().to_vector() == std::vector{1, 2});
  CHECK_THROWS_AS(values[2].as<Array<int>>(), ModuleError);
}
