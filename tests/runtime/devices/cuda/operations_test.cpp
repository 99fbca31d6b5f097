// Every Pure operation, on every type, gives what ir/semantics.hpp gives.
#include <fmt/format.h>

#include <cmath>

#include "compiler/ir/semantics.hpp"
#include "compiler/ir/text.hpp"
#include "tests/runtime/devices/cuda/harness.hpp"

using namespace kc;
using namespace kc::ir;

namespace {

constexpr std::array number_types{Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64};

std::vector<Bits> samples_of(Type type) {
  std::vector<Bits> samples;
  if (is_float(type)) {
    for (const double value : {0.0, 0.1, 0.5, 1.0, 2.5, 127.5, 256.0, 65520.0, 7.038531e-26, 1e-40, 5e-324, 0x1p31,
                               0x1p32, 0x1p63, 0x1p64, double{INFINITY}, double{NAN}})
      samples.insert(samples.end(), {real_bits(type, value), real_bits(type, -value)});
  } else {
    for (const std::int64_t value :
         {0L, 1L, -1L, 3L, -7L, 33L, 64L, 0x7C00L, -100000L, 0x123456789ABCDEFL, signed_min(type), signed_max(type)})
      samples.push_back(value & mask_of(type));
  }
  return samples;
}

/// One operation on the loaded values x and y, or with a constant in place of y.
struct Case {
  Op op;
  Type type;
  std::size_t arity;
  std::uint64_t immediate = 0;
  std::optional<Bits> constant = std::nullopt;
};

std::string text_of(const Case& test, Type from, std::size_t number) {
  const std::string y = test.constant ? fmt::format("#{:x}:{}", *test.constant, name_of(from)) : "%3";
  const std::array<std::string, 3> operands{"%2", y, "%2"};
  const std::string immediate = test.op == Op::Math ? fmt::format("[{}]", math_functions()[test.immediate].name) : "";
  return fmt::format(" %1{0} = {1}.{2}{3} {4}\n %2{0} = add.i64 %1, {5}:i64\n store argument[4]:ptr, %2{0}, %1{0}\n",
                     1000 + number, info(test.op).text, name_of(test.type), immediate,
                     fmt::join(operands.begin(), operands.begin() + test.arity, ", "), 8 * number);
}

std::string function_of(const std::vector<Case>& cases, Type from) {
  std::string text = fmt::format(
      "function \"f\" () () {{\n %0 = mul.i64 index[0]:i64, 8:i64\n %1 = mul.i64 index[0]:i64, {1}:i64\n"
      " %2 = load.{0} argument[0]:ptr, %0\n %3 = load.{0} argument[2]:ptr, %0\n",
      name_of(from), 8 * cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) text += text_of(cases[i], from, i);
  return text + " exit ^0\n}";
}

/// All that the verifier accepts.
std::vector<Case> cases_of(Type from) {
  std::vector<Case> cases;
  const auto offer = [&](const Case& test) {
    try {
      parse(test::module_text(function_of({test}, from)));
    } catch (const ParseError&) {
      return false;
    }
    cases.push_back(test);
    return true;
  };
  for (std::size_t number = 0; number < op_table.size(); ++number) {
    const auto op = static_cast<Op>(number);
    if (info(op).kind != Kind::Pure || op == Op::Math) continue;
    for (const Type type : number_types) {
      const std::size_t arity = info(op).signature.size() - 2;
      if (!offer({op, type, arity}) || arity != 2 || (is_float(from) && op != Op::Sub)) continue;
      for (const Bits constant : samples_of(from)) cases.push_back({op, type, arity, 0, constant});
    }
  }
  // NVIDIA's other functions round differently from the host's, and are held to their bounds in tests/dsl/kernels.
  for (const std::string_view exact : {"fmod", "logb", "nextafter", "remainder"}) {
    const std::size_t i = find_math_function(exact).value();
    offer({Op::Math, from, math_functions()[i].arity, i});
  }
  return cases;
}

bool is_nan(Type type, Bits bits) { return is_float(type) && std::isnan(as_real(type, bits)); }

}  // namespace

TEST_CASE("operations compute what the IR says") {
  const Type from = GENERATE(from_range(number_types));
  const std::vector<Case> cases = cases_of(from);
  REQUIRE(cases.size() > 50);
  std::vector<Bits> xs, ys;
  for (const Bits x : samples_of(from))
    for (const Bits y : samples_of(from)) xs.push_back(x), ys.push_back(y);
  const test::Captures<Bits> captures{array(xs), array(ys), Array<Bits>(xs.size() * cases.size())};
  test::TextKernel(function_of(cases, from), 1, sizeof(Bits))({std::ssize(xs)}, captures);

  const Bits* got = &captures.c[0];
  std::string mismatches;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    for (const Case& test : cases) {
      const Bits x = xs[i], y = test.constant.value_or(ys[i]), actual = *got++;
      const Bits expected = compute(test.op, test.type, from, test.immediate, x, y, x);
      const bool both_nan = test.op == Op::ToHalf ? is_nan(from, x) && (actual & 0x7FFF) > 0x7C00
                                                  : is_nan(test.type, expected) && is_nan(test.type, actual);
      if (actual != expected && !both_nan && mismatches.size() < 2000)
        mismatches += fmt::format("{}.{} of {} {:x}, {:x} is {:x}, not {:x}\n", info(test.op).text, name_of(test.type),
                                  name_of(from), x, y, actual, expected);
    }
  }
  CHECK(mismatches == "");
}
