// How the time to compile a kernel grows with its length, for several kinds of generated kernel.
#include <fmt/core.h>

#include <chrono>

#include "tests/bench/measure.hpp"

namespace kc::bench {
namespace {

/// `statement` is a format of its number, and of that modulo 50.
struct Kind {
  std::string_view name;
  int count;
  std::string_view statement;
};

constexpr std::array<Kind, 10> kinds{{
    {"arithmetic", 300, "s = s * 0.{0}f + x[i + {1}] * t, t = t * 0.5f + s;"},
    {"stencil", 200, "s += 0.{0}f * x[i + {0}];"},
    {"stores", 200, "y(i, {0}) = s = s * 0.{0}f + x[i + {1}];"},
    {"gathers", 100, "s += 0.{0}f * x[p[i + {0}]];"},
    {"divisions", 100, "u = u * 3 + p[i + {1}] / (p[i] + {0}), s += u & 7;"},
    {"maths", 50, "s = std::exp(s * -0.{0}f) + std::sin(t + x[i + {1}]), t /= s * s + {0};"},
    {"branches", 100, "if (x[i + {1}] > s) y(i, 0) += s, s = s * 0.5f + {0}; else t += s;"},
    {"returns", 100, "s = s * 0.{0}f + x[i + {1}]; if (s > 9 + {0}) {{ y(i, 0) = s; return; }}"},
    {"loops", 30, "for (int k = 0; k < n; ++k) s = s * 0.{0}f + x[i + k];"},
    {"uneven_loops", 100, "for (int k = 0; k < (i + {0}) % 7; ++k) s = s * 0.{0}f + x[i + k];"},
}};

/// Of the first launch. `seed` makes it a kernel that the process has not met.
double first_launch_milliseconds(const Kind& kind, int count, int seed) {
  std::string body;
  for (int k = 1; k <= count; ++k) body += fmt::format(fmt::runtime(kind.statement), k, k % 50) + "\n";
  const Module module = compile(fmt::format(R"(#include <cmath>
void run(int n, kc::Array<const float> x, kc::Array<const int> p, kc::Array<float, 2> y) {{
  kc::parallel_for(y.extent(0), [=](int i) {{ float s = 1, t = {} + 2; unsigned u = 1;
  {} y(i, 0) = s + t + u; }});
}})",
                                            seed, body));
  constexpr int indices = 64;
  const Array<float> x(count + 2 * indices);
  const Array<int> p(x.size());
  const Array<float, 2> y(indices, count + 1);
  const auto start = std::chrono::steady_clock::now();
  module.launch<void>("run", 21, x, p, y);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  sync();
  return time.count();
}

}  // namespace

void report_compile_time() {
  constexpr int rounds = 3, factor = 10;
  setenv("KERNELC_CACHE_DIR", "/dev/null", 1);
  first_launch_milliseconds(kinds[0], 1, 0);  // Loads the compilers.
  for (const Kind& kind : kinds) {
    std::vector<double> small, large, ratios;
    for (int round = 0; round < rounds; ++round) {
      small.push_back(first_launch_milliseconds(kind, kind.count, round));
      large.push_back(first_launch_milliseconds(kind, factor * kind.count, round));
      ratios.push_back(large.back() / small.back());
    }
    print_row(kind.name, fmt::format("{} lines", kind.count), small, {});
    print_row("", fmt::format("{} lines", factor * kind.count), large, ratios);
  }
}

}  // namespace kc::bench
