#include <fmt/core.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <filesystem>

#include "compiler/tools/cli/commands.hpp"

namespace {

using namespace kc::cli;

struct Command {
  std::string_view name;
  int (*run)(const Arguments&);
  std::string_view usage, summary, options, example;
};

constexpr std::array commands{
    Command{"run", run, "app.cpp [-- args]", "compile, then run",
            "  --remarks                say what was widened, which accesses are slow, and which checks remain\n",
            "--remarks app.cpp -- input.png"},
    Command{
        "check", check, "app.cpp", "diagnostics only; exit 1 on an error",
        "  --format text|json|sarif how to report\n"
        "  --fix                    apply the fixes that are certain, then report what is left\n"
        "  -p BUILD_DIR             take the flags, and unless some are given the files, from compile_commands.json\n",
        "-p build --format sarif"},
    Command{"emit", emit, "ir|cuda|ptx|cubin|asm app.cpp", "show the kernels' code",
            "  emit schedules app.cpp   list each kernel's candidates for KERNELC_SCHEDULE instead\n"
            "  -o FILE                  where to write it (standard output)\n"
            "  --arch sm_90,sm_100      the GPUs, for ptx and cubin; with several, FILE gets each one's name\n"
            "  --arch x86-64-v3         the same for asm, which otherwise suits this machine\n"
            "  --const NAME=VALUE       the value of a kc::Const; may be repeated\n"
            "  --kernel NAME|LINE       only the kernels of that function, or launched on that line\n"
            "  --body BODY              only one of the bodies tuned, proved and checked, or for ir the source\n"
            "  --line-info              add #line directives\n"
            "  --fast-math, --unchecked as a launch's options\n",
            "cuda app.cpp --kernel blur --const radius=2"},
    Command{"module", pack, "app.cpp -o app.kcm", "pack the functions that launch, for kc::Module::load",
            "  --kernel NAME            only this function; may be repeated\n"
            "  --arch sm_90,sm_100      add cubins, so that those GPUs need only the driver\n"
            "  --const NAME=VALUE,...   the values of a kc::Const to make cubins for; may be repeated\n"
            "  --fast-math              also make cubins for calls that ask for it\n"
            "  --list app.kcm           only show what a module holds\n",
            "kernels.cpp --arch sm_90 --const radius=1,2 -o kernels.kcm"},
    Command{"launch", launch, "app.kcm NAME ARG...", "call a module's function on .npy files and numbers",
            "  ARG                      a .npy file, a number, true, false, or zeros:ROWS,COLUMNS\n"
            "  -o FILE                  save the result, or without one the only array that can be written\n"
            "  -o PARAMETER=FILE        save that array as the call leaves it; may be repeated\n"
            "  --convert                take files of any real dtype whose values fit\n"
            "  --device NAME            where to run\n"
            "  --fast-math              as a launch's option\n",
            "kernels.kcm dense w.npy x.npy bias.npy -o y.npy"},
    Command{"explain", explain, "[ID]", "what an error means, with a wrong and a right example", "",
            "kc-partial-lookup"},
    Command{"lsp", serve, "", "be a language server on standard input and output", "", "--stdio"},
    Command{"devices", devices, "", "the devices here, and why any is unusable", "", ""},
    Command{"cache", cache, "info|clear", "show or empty the cache of compiled kernels", "", "info"},
};

std::string usage() {
  std::string text = fmt::format("usage:\n  {:<44}{}\n", "kernelc [g++ flags] app.cpp -o app",
                                 "compile and link (C++20 unless told); with -c, compile only");
  for (const Command& command : commands)
    text += fmt::format("  {:<44}{}\n", fmt::format("kernelc {} {}", command.name, command.usage), command.summary);
  return text +
         "\nrun, check, emit and module also take g++ flags such as -I and -D. 'kernelc COMMAND --help' says more.\n";
}

int help(const Command& command) {
  fmt::print("usage: kernelc {0} {1}\n  {2}\n\n{3}{4}example: kernelc {0} {5}\n", command.name, command.usage,
             command.summary, command.options, command.options.empty() ? "" : "\n", command.example);
  return 0;
}

[[noreturn]] void refuse_word(const std::string& word) {
  const auto distance = [&](const Command& command) { return llvm::StringRef(word).edit_distance(command.name); };
  const Command& nearest = *std::ranges::min_element(commands, {}, distance);
  throw Misuse(
      fmt::format("'{}' is neither a command nor a file; {}", word,
                  distance(nearest) <= 2 ? fmt::format("did you mean '{}'?", nearest.name) : "see kernelc --help"));
}

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", usage());
    return 2;
  }
  const std::string& first = arguments[0];
  const Arguments rest(arguments.begin() + 1, arguments.end());
  const auto asks_for_help = [](const std::string& word) { return word == "--help" || word == "-h" || word == "help"; };
  for (const Command& command : commands) {
    if (first == command.name) return rest.size() == 1 && asks_for_help(rest[0]) ? help(command) : command.run(rest);
    if (asks_for_help(first) && rest.size() == 1 && rest[0] == command.name) return help(command);
  }
  if (first == "launcher") return launcher(rest);
  if (first == "check-link") return check_link(rest);
  if (asks_for_help(first) || (rest.size() == 1 && asks_for_help(rest[0]))) {
    fmt::print("{}", usage());
    return 0;
  }
  if (first == "--version") {
    fmt::print("kernelc {}\n", KERNELC_VERSION_TEXT);
    return 0;
  }
  if (first.find_first_of("-./@") == std::string::npos && !std::filesystem::exists(first)) refuse_word(first);
  return build(arguments);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kernelc: error: %s\n", error.what());
    return dynamic_cast<const Misuse*>(&error) ? 2 : 1;
  }
}
