#include <fmt/core.h>

#include <array>

#include "tests/compiler/random/derivatives.hpp"
#include "tests/compiler/random/generator.hpp"
#include "tests/compiler/random/loops.hpp"

/// Each million of seeds gives another kind of program.
static std::string random_call(unsigned seed) {
  using namespace kc::test;
  constexpr std::array kinds{random_kernel, random_loop_kernel, random_function, random_launches};
  return kinds.at(seed / 1000000)(seed);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fmt::print(stderr, "usage: random-kernels FIRST-SEED COUNT\n");
    return 2;
  }
  const unsigned first = std::stoul(argv[1]), count = std::stoul(argv[2]);
  if (first >= 2000000) {
    fmt::print("#include \"derivatives_harness.hpp\"\n\nint main() {{\n  const auto picks = random_picks();\n");
  } else {
    fmt::print(
        "#include \"harness.hpp\"\n\nint main(int argc, char**) {{\n"
        "  const auto [x, m, y, z] = Inputs();\n  const auto host = std::make_shared<HostData>();\n"
        "  const int n = argc + 3;\n  const float scale = argc * 1.7f;\n  const kc::Const baked = 6;\n");
  }
  fmt::print("  int passed = 0;\n");
  for (unsigned seed = first; seed < first + count; ++seed) fmt::print("  passed += {};\n", random_call(seed));
  fmt::print("  kc::print(\"{{}} of {0} kernels agree\\n\", passed);\n  return passed != {0};\n}}\n", count);
}
