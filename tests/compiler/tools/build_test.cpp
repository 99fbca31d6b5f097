#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

const std::string headers = "-I" SOURCE_ROOT "/dsl/include";

constexpr const char* squares = R"(
int main(int argc, char** argv) {
  kc::print("{} {}", kc::generate(5, [](int i) { return i * SCALE; })[4], argv[argc - 1]);
  return argc;
})";

}  // namespace

TEST_CASE("run passes flags to the compiler, and arguments and the status through") {
  const Workspace work;
  work.source("it's a $name.cpp", squares);
  const Ran ran = work.kernelc({"run", "-DSCALE=3", "it's a $name.cpp", "--", "-o", "$(x) y"});
  CHECK(ran.out == "12 $(x) y");
  CHECK(ran.status == 3);
}

TEST_CASE("compiling and linking can be separate, with g++'s flags and response files") {
  const Workspace work;
  work.source("app.cpp", squares);
  write_file(work.path / "flags", "-DSCALE=2 -O2 -g -Wall -Wlogical-op -fconcepts-diagnostics-depth=3 -flto -MD");
  output_of(work.kernelc({"@flags", "-c", "app.cpp"}));
  CHECK_THAT(read_file(work.path / "app.d"), contains("kernelc/array.hpp"));
  output_of(work.kernelc({"app.o", "-o", "app", "-lm"}));
  CHECK(work.run({"./app"}).out == "8 ./app");
  const std::string libraries = output_of(work.run({"ldd", "app"}));
  CHECK_THAT(libraries, contains("libkernelc.so") && !contains("LLVM") && !contains("clang") && !contains("cuda"));
}

TEST_CASE("each file of one command has its own language, and all the flags") {
  const Workspace work;
  write_file(work.path / "app.cu", R"(extern "C" const int three; int one(), two();
    int main() { return one() + two() + three; })");
  write_file(work.path / "one.c", "int one() { return SCALE; }");
  write_file(work.path / "two.cpp", "int two() { return 2 * SCALE; }");
  write_file(work.path / "three.S", ".data\n.globl three\nthree: .long 3 * SCALE\n.section .note.GNU-stack\n");
  CHECK(
      work.kernelc({"run", "-DSCALE=7", "-Werror", "-x", "c++", "app.cu", "-x", "none", "one.c", "two.cpp", "three.S"})
          .status == 42);
}

TEST_CASE("a bad command line gets a clear error, and loses nothing") {
  const Workspace work;
  work.source("app.cpp", "int main() {}");
  const auto [arguments, status, message] = GENERATE(table<std::vector<std::string>, int, std::string>({
      {{"missing.cpp"}, 1, "no such file"},
      {{"check"}, 2, "no C++ source"},
      {{"chek", "app.cpp"}, 2, "neither a command nor a file; did you mean 'check'?"},
      {{"app.cpp", "--nonsense"}, 1, "--nonsense"},
      {{"app.cpp", "-o"}, 1, "needs a value"},
      {{"app.cpp", "-o", "./app.cpp"}, 1, "would overwrite"},
      {{"-c", "app.cpp", "-oapp.cpp"}, 1, "would overwrite"},
      {{"emit", "ir", "app.cpp", "-o", "app.cpp"}, 1, "would overwrite"},
      {{"emit", "spirv", "app.cpp"}, 2, "one of ir, cuda"},
      {{"emit", "ir", "app.cpp"}, 1, "launches no kernel"},
  }));
  const Ran ran = work.kernelc(arguments);
  CHECK(ran.status == status);
  CHECK_THAT(ran.err, contains(message));
  CHECK_THAT(read_file(work.path / "app.cpp"), contains("int main() {}"));
}

TEST_CASE("another compiler refuses a file that launches kernels") {
  const Workspace work;
  work.source("app.cpp", squares);
  const Ran ran = work.run({"g++", "-std=c++20", "-DSCALE=1", headers, "-c", "app.cpp"});
  CHECK(ran.status == 1);
  CHECK_THAT(ran.err, contains("compile this file with kernelc"));
}

TEST_CASE("an inline lambda that g++ also compiles keeps Clang's layout") {
  const Workspace work;
  work.source("shared.hpp", R"(
    inline auto make(int a, int b) {
      return [=](auto i) { return [&] { return i + b; }() * 100 + a; };
    }
    inline auto make_twice(int a) { return make(a, 2 * a); }
    int from_gcc();)");
  work.source("gcc.cpp", "#include \"shared.hpp\"\nint from_gcc() { return make_twice(1)(0); }");
  work.source("app.cpp", R"(#include "shared.hpp"
    int main() { kc::print("{} {}", kc::generate(2, make_twice(3))[1], from_gcc()); })");
  output_of(work.run({"g++", "-std=c++20", headers, "-c", "gcc.cpp"}));
  output_of(work.kernelc({"-c", "app.cpp"}));
  CHECK_THAT(output_of(work.run({"nm", "app.o"})), contains(" t _Z4makeii") && contains(" t _Z10make_twicei"));
  output_of(work.kernelc({"gcc.o", "app.o", "-o", "app"}));
  CHECK(output_of(work.run({"./app"})) == "703 201");
}

TEST_CASE("a kernel in a precompiled header is lowered") {
  const Workspace work;
  work.source("shared.hpp", "inline int nine() { return kc::generate(4, [](int i) { return i * i; })[3]; }");
  write_file(work.path / "app.cpp", "int main() { return nine(); }");
  output_of(work.kernelc({"shared.hpp", "-o", "shared.pch"}));
  CHECK(work.kernelc({"run", "-O0", "-include-pch", "shared.pch", "app.cpp"}).status == 9);
}

TEST_CASE("headers that another compiler precompiled are read as text, or refused") {
  const Workspace work;
  write_file(work.path / "shared.hpp", "#include <kernelc/launch.hpp>");
  write_file(work.path / "app.cpp", "void f() { kc::parallel_for(1, [](int) {}); }");
  write_file(work.path / "flags", "-std=c++20 " SANITIZE_FLAG);
  output_of(work.run({HOST_CLANG, "@flags", headers, "shared.hpp", "-o", "other.pch"}));
  const Ran ran = work.kernelc({"-c", "-include-pch", "other.pch", "app.cpp"});
  CHECK(ran.status == 1);
  CHECK_THAT(ran.err, contains("another compiler precompiled"));
  write_file(work.path / "shared.hpp.gch", "gpch+014, as g++ starts one");
  CHECK(work.kernelc({"-c", "-include", "shared.hpp", "app.cpp"}).status == 0);
}

TEST_CASE("a kernel that was never lowered fails to link") {
  const Workspace work;
  write_file(work.path / "app.cpp", "#include <kernelc/launch.hpp>\nint main() { kc::parallel_for(1, [](int) {}); }");
  output_of(work.run({HOST_CLANG, "-std=c++20", "-w", "-D__KERNELC__", headers, "-c", "app.cpp"}));
  CHECK_THAT(work.kernelc({"app.o"}).err, contains("undefined reference") && contains("kernel_was_not_lowered"));
}

TEST_CASE("the driver's -E, -M and -o mean what they do to g++") {
  const Workspace work;
  write_file(work.path / "app.cpp", "#include <cstddef>\nint mark = __KERNELC__;");
  CHECK_THAT(output_of(work.kernelc({"-E", "app.cpp"})), contains("int mark = 1;"));
  CHECK_THAT(output_of(work.kernelc({"-M", "app.cpp"})),
             contains("app.o: ") && contains(" app.cpp ") && contains("cstddef"));
  output_of(work.kernelc({"-S", "app.cpp", "-o", "other.s"}));
  CHECK_THAT(read_file(work.path / "other.s"), contains("mark:"));
}

TEST_CASE("a failed compile leaves no output, and has colour only on a terminal") {
  const Workspace work;
  write_file(work.path / "app.cpp", R"(#include <kernelc/launch.hpp>
    int elsewhere();
    void f(kc::Array<int> a) { kc::parallel_for(1, [=](int i) { a[i] = elsewhere(); }); })");
  for (const std::vector<std::string>& command :
       std::vector<std::vector<std::string>>{{"-c"}, {"-shared"}, {"emit", "cuda"}}) {
    std::vector<std::string> words = command;
    words.insert(words.end(), {"app.cpp", "-o", "out"});
    const Ran ran = work.kernelc(words);
    CHECK(ran.status == 1);
    CHECK_THAT(ran.err, contains("[kc-host-call]") && !contains("\x1b"));
    CHECK(count_files(work.path) == 3);  // With the two that hold what it printed.
  }
  write_file(work.path / "app.cpp", "mistake");
  const auto on_terminal = [&](const char* setting) {
    return work
        .run({"TERM=xterm", setting, "SHELL=/bin/sh", std::string("KC=") + KERNELC, "script", "-qc",
              "\"$KC\" check app.cpp", "/dev/null"})
        .out;
  };
  CHECK_THAT(on_terminal("NO_COLOR="), contains("\x1b[0;1;31merror"));
  CHECK_THAT(on_terminal("NO_COLOR=1"), contains("error") && !contains("\x1b"));
}

TEST_CASE("each command has help with an example, and there is a version") {
  const Workspace work;
  const std::string usage = output_of(work.kernelc({"--help"}));
  for (const std::string name : {"run", "check", "emit", "module", "launch", "explain", "lsp", "devices", "cache"}) {
    CHECK_THAT(usage, contains("kernelc " + name));
    CHECK_THAT(output_of(work.kernelc({name, "--help"})), contains("example: kernelc " + name));
  }
  CHECK(output_of(work.kernelc({"--version"})).starts_with("kernelc 0."));
  CHECK(work.kernelc({}).status == 2);
}

TEST_CASE("in C++23, w[i, j] is a full lookup") {
  const Workspace work;
  work.source("app.cpp", R"(int main() {
    const auto w = kc::array({1, 2, 3, 4}).reshape(2, 2);
    return kc::generate(2, [=](int i) { return w[i, 0]; })[1];
  })");
  CHECK(work.kernelc({"run", "-std=c++23", "app.cpp"}).status == 3);
}

TEST_CASE("in C++23, a lambda finds its captures in an object that derives from it") {
  const Workspace work;
  work.source("app.cpp", R"(template <class A, class B> struct Both : A, B { using A::operator(), B::operator(); };
    int main() {
      return kc::generate(2, [](int i) {
        const Both both{[a = 70](this const auto&, char) { return a; }, [i](this const auto&, int) { return i + 2; }};
        return both('a') + both(0);
      })[1];
    })");
  CHECK(work.kernelc({"run", "-std=c++23", "app.cpp"}).status == 73);
}

TEST_CASE("code that nests past the limit gets one error") {
  const std::string step = GENERATE("+ i", "; else if (x[i] == 7) x[i] = 1");
  const Workspace work;
  for (const int count : {300, 1500}) {
    std::string text = "void f(kc::Array<int> x) { kc::parallel_for(1, [=](int i) { if (i) x[i] = i";
    for (int i = 0; i < count; ++i) text += step;
    work.source("app.cpp", text + "; }); }");
    const Ran ran = work.kernelc({"check", "-fno-caret-diagnostics", "app.cpp"});
    CHECK(ran.status == (count > 1000));
    if (count > 1000) CHECK_THAT(ran.err, contains("nest more than 1000 deep"));
  }
}

TEST_CASE("a BOM, CRLF, tabs and non-ASCII names leave lines and columns right") {
  const Workspace work;
  write_file(work.path / "größe 1.cpp",
             "\xEF\xBB\xBF#include <kernelc/kernelc.hpp>\r\nvoid f(kc::Array<int, 2> ü, kc::Array<int> x) {\r\n"
             "\tkc::parallel_for(1, [=](int i) {\r\n\t\tx[i] = ü[i];\r\n\t});\r\n}\r\n");
  CHECK_THAT(work.kernelc({"check", "größe 1.cpp"}).err, contains("größe 1.cpp:4:10: error: 'ü[i]' is a whole row"));
}
