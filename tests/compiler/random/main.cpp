#include <fmt/core.h>

#include "tests/compiler/random/generator.hpp"
#include "tests/compiler/random/loops.hpp"

/// The seeds from this one on give kernels of loops.
constexpr unsigned first_loop_seed = 1000000;

int main(int argc, char** argv) {
  if (argc != 3) {
    fmt::print(stderr, "usage: random-kernels FIRST-SEED COUNT\n");
    return 2;
  }
  const unsigned first = std::stoul(argv[1]), count = std::stoul(argv[2]);
  fmt::print(
      "#include \"harness.hpp\"\n\nint main(int argc, char**) {{\n"
      "  const auto [x, m, y, z] = Inputs();\n  const auto host = std::make_shared<HostData>();\n"
      "  const int n = argc + 3;\n  const float scale = argc * 1.7f;\n  const kc::Const baked = 6;\n  int passed = "
      "0;\n");
  for (unsigned seed = first; seed < first + count; ++seed)
    fmt::print("  passed += {};\n",
               seed < first_loop_seed ? kc::test::random_kernel(seed) : kc::test::random_loop_kernel(seed));
  fmt::print("  kc::print(\"{{}} of {0} kernels agree\\n\", passed);\n  return passed != {0};\n}}\n", count);
}
