#include <fmt/core.h>

#include <filesystem>

#include "compiler/cli/commands.hpp"

namespace {

using namespace kc::cli;

constexpr std::string_view usage = R"(usage:
  kernelc [g++ flags] app.cpp -o app     compile and link (C++20 unless told); with -c, compile only
  kernelc run app.cpp [-- args]          compile, then run
  kernelc check app.cpp                  diagnostics only; exit 1 on an error
  kernelc emit ir|cuda|ptx|cubin app.cpp show the kernels' code
      -o FILE                  where to write it (standard output)
      --arch sm_90             the GPU, for ptx and cubin
      --const NAME=VALUE       the value of a kc::Const; may be repeated
      --kernel NAME|LINE       only the kernels of that function, or launched on that line
      --body proved|checked    only the body without the checks that were proved, or only the one with all
      --fast-math, --unchecked as a launch's options
  kernelc explain [ID]                   what an error means, with a wrong and a right example
  kernelc devices                        the devices here, and why any is unusable
  kernelc cache info|clear               show or empty the cache of compiled kernels

run, check and emit also take g++ flags such as -I and -D.
)";

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) return fmt::print(stderr, "{}", usage), 1;
  const std::string& first = arguments[0];
  const Arguments rest(arguments.begin() + 1, arguments.end());
  const auto asks_for_help = [](const std::string& word) { return word == "--help" || word == "-h" || word == "help"; };
  if (asks_for_help(first) || (first != "launcher" && rest.size() == 1 && asks_for_help(rest[0])))
    return fmt::print("{}", usage), 0;
  if (first == "--version") return fmt::print("kernelc {}\n", KERNELC_VERSION), 0;
  if (first == "run") return run(rest);
  if (first == "check") return check(rest);
  if (first == "emit") return emit(rest);
  if (first == "explain") return explain(rest);
  if (first == "devices") return devices(rest);
  if (first == "cache") return cache(rest);
  if (first == "launcher") return launcher(rest);
  if (first.find_first_of("-./@") == std::string::npos && !std::filesystem::exists(first))
    throw Failure(fmt::format("'{}' is neither a command nor a file; see kernelc --help", first));
  return build(arguments);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kernelc: error: %s\n", error.what());
    return 1;
  }
}
