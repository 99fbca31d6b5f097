// kernelc_sources, in projects that are set up as users' are.
#include <regex>

#include "tests/compiler/tools/command.hpp"

using namespace kc::test;
namespace fs = std::filesystem;

namespace {

/// tests/compiler/tools/project, in a folder with a space in its name, and a kernelc of its own.
class Project : public Workspace {
 public:
  Project() {
    fs::copy(SOURCE_ROOT "/tests/compiler/tools/project", path / "my app", fs::copy_options::recursive);
    fs::create_directories(path / "kc/bin");
    fs::copy(KERNELC, program());
    for (const char* part : {"include", "lib"})
      fs::create_symlink(fs::path(KERNELC).parent_path().parent_path() / part, path / "kc" / part);
  }

  fs::path program() const { return path / "kc/bin/kernelc"; }

  void configure(std::vector<std::string> words) const {
    words.insert(words.begin(), {"cmake", "-S", "my app", "-B", "build", "-DKERNELC_PREFIX=" + (path / "kc").string(),
                                 std::string("-DKERNELC_SOURCES=") + SOURCE_ROOT});
    output_of(run(words));
  }

  /// What the build says, which holds no warning.
  std::string build() const { return output_of(with_cache({"cmake", "--build", "build", "--parallel", "1"})); }

  Ran with_cache(std::vector<std::string> words) const {
    // Left to these settings, ccache would take any kernelc for any other.
    words.insert(words.begin(), {"CCACHE_DIR=" + (path / "ccache").string(), "CCACHE_COMPILERCHECK=none",
                                 "CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime",
                                 "CCACHE_STATSLOG=" + (path / "stats").string()});
    return run(words);
  }

  /// Whether ccache had the last compilation of the kernels' file.
  bool was_hit() const {
    const std::string log = read_file(path / "stats");
    const std::size_t entry = log.rfind("kernels.cpp");
    REQUIRE(entry != std::string::npos);
    return log.substr(entry, log.find('#', entry) - entry).find("_cache_hit") != std::string::npos;
  }

  void edit(const std::string& file, const std::string& old, const std::string& text) const {
    std::string contents = read_file(path / file);
    write_file(path / file, contents.replace(contents.find(old), old.size(), text));
  }

  std::string result() const { return output_of(run({"KERNELC_DEVICE=interpreter", "build/app"})); }
};

}  // namespace

TEST_CASE("a g++ project under Make, with ccache, -g, sanitizers and g++'s own flags", "[gcc-sanitizers]") {
  const Project project;
  const std::string flags =
      "-g -fsanitize=address,undefined -Wall -Wlogical-op -Werror -fno-ipa-icf -fno-shrink-wrap "
      "-fconcepts-diagnostics-depth=2 -gno-statement-frontiers --param max-unroll-times=2";
  project.configure({"-G", "Unix Makefiles", "-DCMAKE_CXX_COMPILER=g++", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
                     "-DCMAKE_CXX_FLAGS=" + flags});
  project.build();
  CHECK(project.result() == "703 201 by g++\n");
  CHECK_FALSE(project.was_hit());
  CHECK_THAT(output_of(project.run({"readelf", "--debug-dump=decodedline", "build/kernels/libkernels.so"})),
             contains("kernels.cpp"));
  const Ran overflow = project.run({"KERNELC_DEVICE=interpreter", "build/app", "overflow"});
  CHECK_THAT(overflow.err, contains("heap-buffer-overflow") && contains("kernels.cpp:"));
  CHECK_THAT(project.build(), !contains("Building"));

  project.edit("my app/kernels/scale.hpp", "3", "4");
  CHECK_THAT(project.build(), contains("kernels.cpp") && !contains("main.cpp"));
  CHECK(project.result() == "904 201 by g++\n");
  project.edit("my app/kernels/scale.hpp", "4", "3");
  project.build();
  CHECK(project.was_hit());
  CHECK(project.result() == "703 201 by g++\n");

  // Another kernelc, of the same size.
  std::smatch id;
  const std::string notes = output_of(project.run({"readelf", "-n", project.program()}));
  REQUIRE(std::regex_search(notes, id, std::regex("Build ID: (\\w{16})")));
  const std::uint64_t bytes = __builtin_bswap64(std::stoull(id.str(1), nullptr, 16));
  project.edit("kc/bin/kernelc", std::string(reinterpret_cast<const char*>(&bytes), 8), "changed!");
  CHECK_THAT(project.build(), contains("kernels.cpp"));
  CHECK_FALSE(project.was_hit());
}

TEST_CASE("a Clang project under Ninja, with response files and C++23", "[projects]") {
  const Project project;
  project.configure({"-G", "Ninja", std::string("-DCMAKE_CXX_COMPILER=") + HOST_CLANG, "-DCMAKE_CXX_STANDARD=23",
                     std::string("-DCMAKE_CXX_FLAGS=") + SANITIZE_FLAG, "-DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON",
                     "--no-warn-unused-cli"});
  CHECK_THAT(output_of(project.run({"ninja", "-C", "build", "-t", "commands"})), contains("kernels.cpp.o.rsp"));
  project.build();
  CHECK(project.result() == "703 201 by Clang\n");
  CHECK_THAT(read_file(project.path / "build/compile_commands.json"), !contains("launcher"));

  // The header is precompiled, and still the user's own.
  project.edit("my app/shared.hpp", "* 100", "* std::rand()");
  const Ran failed = project.run({"ninja", "-C", "build", "kernels"});
  CHECK_THAT(failed.out, contains("shared.hpp:") && contains("[kc-host-call]"));
}

TEST_CASE("a g++ project with KERNEL_LINK and OpenMP", "[gcc-sanitizers]") {
  const Project project;
  project.configure({"-GNinja", "-DCMAKE_CXX_COMPILER=g++", "-DWITH_MEMBRANE=ON"});
  output_of(project.run({"cmake", "--build", "build", "--target", "membrane", "--parallel", "1"}));
  CHECK_THAT(output_of(project.run({"build/membrane/membrane", "rubber", "8", "20"})), contains("the results agree"));
}

TEST_CASE("what cannot work is refused by name", "[projects]") {
  const Workspace work;
  work.source("app.cpp", "int main() {}");
  const std::string flag = GENERATE("--coverage", "-fprofile-generate", "-fsingle-precision-constant", "-fgnu-tm",
                                    "-fsanitize=bounds-strict");
  const Ran ran = work.kernelc({"launcher", "g++", "-DKERNELC_SOURCE", flag, "-c", "app.cpp"});
  CHECK(ran.status == 1);
  CHECK_THAT(ran.err, contains(flag.substr(flag.find('=') + 1)));
  CHECK_FALSE(fs::exists(work.path / "app.o"));
}

TEST_CASE("ThreadSanitizer works across kernelc's objects and g++'s library", "[gcc-sanitizers]") {
  const Workspace work;
  write_file(work.path / "app.cpp", R"(
    struct Large { char bytes[1000]; } a, b;
    int main(int count, char**) { a.bytes[9] = 7; b = a; __builtin_memset(&a, 0, count); __builtin_memmove(&b, &b.bytes[9], count); return b.bytes[0]; })");
  output_of(work.run({"KERNELC_CXX=g++", KERNELC, "-fsanitize=thread", "app.cpp"}));
  CHECK_THAT(output_of(work.run({"nm", "a.out"})), contains("__tsan_write1"));
  CHECK(work.run({"setarch", "-R", "./a.out"}).status == 7);
}
