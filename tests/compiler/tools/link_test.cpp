// Kernels that call functions of other files, and files that hold OpenMP loops.
#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

constexpr const char* declarations = R"(
#include <functional>
#include <memory>
#include <vector>
struct Law {
  virtual ~Law();
  virtual int at(int i) const = 0;
};
struct Scaler {
  explicit Scaler(int n);
  int apply(const std::vector<int>& v, int i) const;
  int factor;
};
int outer(int), inner(int), prints_to_stream(int), is_even(int), is_odd(int);
std::unique_ptr<Law> make_law();
std::function<int(int)> make_function(int);
extern int offset;
)";

void write_library(const Workspace& work, const std::string& inner = "10 * x") {
  write_file(work.path / "physics.hpp", declarations);
  write_file(work.path / "outer.cpp", R"(#include "physics.hpp"
#include <iostream>
static int own = 1;
int outer(int x) { return inner(x) + own; }
int is_even(int n) { return n == 0 ? 1 : is_odd(n - 1); }
int prints_to_stream(int x) { std::cout << x; return x; }
Scaler::Scaler(int n) : factor(n) {}
int Scaler::apply(const std::vector<int>& v, int i) const { return factor * v[i]; }
Law::~Law() = default;
namespace {
struct Hidden : Law {
  int at(int i) const override { return outer(i) + slope * i; }
  int slope = 1000;
};
}
std::unique_ptr<Law> make_law() { return std::make_unique<Hidden>(); }
std::function<int(int)> make_function(int k) { return [k](int i) { return k * inner(i); }; }
)");
  write_file(work.path / "inner.cpp",
             "#include \"physics.hpp\"\nstatic int own = 100;\nint offset = 0;\n"
             "int is_odd(int n) { return n == 0 ? 0 : is_even(n - 1); }\nint inner(int x) { return " +
                 inner + " + own + offset; }\n");
}

constexpr const char* application = R"(#include "physics.hpp"
int main() {
  offset = 3;
  const std::vector<int> v{5, 6, 7};
  const auto law = make_law();
  const auto function = make_function(2);
  const kc::Const depth = 5;
  const auto show = [](auto f) { kc::print("{} ", kc::sum(3, f) == f(0) + f(1) + f(2) ? f(2) : -1); };
  show([](int i) { return outer(i); });
  show([&](int i) { return Scaler(i).apply(v, i); });
  show([&](int i) { return law->at(i); });
  show([&](int i) { return function(i); });
  show([=](int) { return is_odd(depth); });
})";

}  // namespace

TEST_CASE("a kernel calls functions of other files, in chains and through libraries") {
  const Workspace work;
  write_library(work);
  work.source("app.cpp", application);
  const auto build = [&](std::vector<std::string> words) {
    words.insert(words.end(), {"-fkernel-link", "-fPIC"});
    output_of(work.kernelc(words));
  };
  build({"-O2", "-c", "app.cpp", "outer.cpp", "inner.cpp"});
  output_of(work.run({"ar", "rcs", "libphysics.a", "inner.o", "outer.o"}));
  build({"app.o", "libphysics.a", "-o", "static"});
  build({"-shared", "outer.o", "inner.o", "-o", "libphysics.so"});
  build({"app.o", "./libphysics.so", "-o", "shared"});
  for (const char* device : {"KERNELC_DEVICE=interpreter", "KERNELC_DEVICE=cpu", "KERNELC_CHECK=1"})
    for (const char* program : {"./static", "./shared"})
      CHECK(output_of(work.run({device, program})) == "124 14 2124 246 1 ");

  // The program and its cache stay as they are.
  write_library(work, "20 * x");
  build({"-shared", "outer.o", "inner.cpp", "-o", "libphysics.so"});
  CHECK(output_of(work.run({"./shared"})) == "144 14 2144 286 1 ");
}

TEST_CASE("a class may be incomplete in the kernel's file") {
  const Workspace work;
  write_file(work.path / "table.hpp", R"(#include <memory>
    struct Table {
      struct Hidden;
      Table();
      ~Table();
      int at(int i) const;
      std::unique_ptr<Hidden> hidden;
    };
    int scale_of(const Table::Hidden& hidden);)");
  write_file(work.path / "table.cpp", R"(#include "table.hpp"
    #include <vector>
    struct Table::Hidden { std::vector<int> values{1, 2, 3}; int scale = 10; };
    Table::Table() : hidden(new Hidden) {}
    Table::~Table() = default;
    int Table::at(int i) const { return hidden->scale * hidden->values[i]; }
    int scale_of(const Table::Hidden& hidden) { return hidden.scale; })");
  work.source("app.cpp", R"(#include "table.hpp"
    int main() {
      const Table table;
      const Table::Hidden& hidden = *table.hidden;
      kc::print("{} ", kc::sum(3, [&](int i) { return table.at(i); }));
      kc::print("{}", kc::sum(3, [&](int) { return scale_of(hidden) + scale_of(*table.hidden); }));
    })");
  output_of(work.kernelc({"-fkernel-link", "app.cpp", "table.cpp"}));
  CHECK(output_of(work.run({"./a.out"})) == "60 60");
}

TEST_CASE("a function that is missing, or that no kernel can run, is named") {
  const Workspace work;
  write_library(work);
  const auto launching = [&](const std::string& call) {
    work.source(
        "app.cpp",
        "#include \"physics.hpp\"\nint main() { const auto law = make_law(); return kc::sum(1, [&](int i) { return " +
            call + "; }); }");
  };
  launching("outer(i)");
  CHECK_THAT(work.kernelc({"check", "app.cpp"}).err, contains("-fkernel-link") && contains("[kc-host-call]"));
  output_of(work.kernelc({"-c", "outer.cpp", "-o", "plain.o"}));
  CHECK_THAT(work.kernelc({"-fkernel-link", "app.cpp", "plain.o", "inner.cpp"}).err,
             contains("kernel code of outer(int)"));

  output_of(work.kernelc({"-fkernel-link", "-c", "outer.cpp"}));
  output_of(work.kernelc({"-c", "inner.cpp"}));
  const auto names_inner = contains("no kernel code of inner(int), which a kernel calls through outer(int)");
  CHECK_THAT(work.kernelc({"-fkernel-link", "app.cpp", "outer.o", "inner.o", "-Wl,--gc-sections"}).err, names_inner);
  CHECK(!std::filesystem::exists(work.path / "a.out"));
  output_of(work.kernelc({"-fkernel-link", "-fPIC", "-shared", "outer.cpp", "-o", "libouter.so"}));
  CHECK_THAT(work.kernelc({"-fkernel-link", "app.cpp", "./libouter.so", "inner.o"}).err, names_inner);

  // Which functions a virtual call reaches is known only at the launch.
  launching("law->at(i)");
  output_of(work.kernelc({"-fkernel-link", "app.cpp", "outer.o", "inner.o"}));
  CHECK_THAT(work.run({"./a.out"}).err,
             contains("CompileError") && contains("outer.cpp:4: 'inner(int)' is in no file"));

  launching("prints_to_stream(i)");
  CHECK_THAT(work.kernelc({"-fkernel-link", "app.cpp", "outer.o", "inner.o"}).err,
             contains("kernel code of prints_to_stream(int)"));

  launching("law->at(i)");
  output_of(work.kernelc({"app.cpp", "plain.o", "inner.o"}));
  CHECK_THAT(work.run({"./a.out"}).err, contains("CompileError") && contains("-fkernel-link"));
  CHECK_THAT(work.kernelc({"emit", "cuda", "app.cpp"}).err, contains("linked at its launch"));
}

TEST_CASE("a file holds OpenMP loops beside launches, and shares one runtime with g++'s code") {
  const Workspace work;
  write_file(work.path / "other.cpp",
             "#include <omp.h>\nint thread_here() { return omp_get_thread_num(); }\n"
             "int threads_here() { int n = 0;\n#pragma omp parallel reduction(+ : n)\n++n; return n; }\n");
  work.source("app.cpp", R"(#include <omp.h>
int thread_here(), threads_here();
int row_sum(int i) {
  int sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int k = 0; k < i; ++k) sum += k;
  return sum;
}
int main() {
  omp_set_num_threads(3);
  int numbers = 0;
#pragma omp parallel reduction(+ : numbers)
  numbers += 10 * thread_here() + omp_get_thread_num();
  kc::print("{} {} {}", numbers, threads_here(), kc::sum(5, [](int i) { return row_sum(i); }));
})");
  output_of(work.run({"g++", "-fopenmp", "-c", "other.cpp"}));
  output_of(work.kernelc({"-fopenmp", "app.cpp", "other.o", "-o", "app"}));
  CHECK(output_of(work.run({"./app"})) == "33 3 10");
}
