// Clang's driver plans each compilation, our front end carries it out, and the host's compiler links.
#include <clang/Driver/Compilation.h>
#include <clang/Driver/Driver.h>
#include <clang/Frontend/CompilerInvocation.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/TargetParser/Host.h>
#include <kernelc/version.hpp>

#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/system.hpp"
#include "compiler/versions/clang.hpp"

namespace kc::cli {
namespace {

using Purpose = CommandLine::Purpose;

// An instrumented libkernelc works only in programs that have the same sanitizers, from the same compiler.
#ifdef KERNELC_SANITIZE_FLAG
constexpr std::array library_flags{KERNELC_SANITIZE_FLAG, "-fno-sanitize-recover=all"};
constexpr const char* default_host_compiler = KERNELC_SANITIZE_CXX;
#else
constexpr std::array<const char*, 0> library_flags;
constexpr const char* default_host_compiler = "c++";
#endif

frontend::Outcome compile(const Arguments& flags, const frontend::Settings& settings = {}) {
  Arguments all{KERNELC_CLANG,
                "--driver-mode=g++",
                "-std=c++20",
                "-D__KERNELC__=1",
                "-D__KERNELC_RELEASE__=" + std::to_string(KERNELC_VERSION / 100),
                "-ferror-limit=0",
                "-Wno-unknown-warning-option",
                "-Wno-ignored-optimization-argument",
                "-Qunused-arguments",
                "-isystem",
                canonical(installation() / "include")};
  llvm::append_range(all, library_flags);
  // A file whose functions kernels may call need not include kernelc's headers, but those functions need these.
  if (llvm::is_contained(flags, "-DKERNELC_LINK"))
    llvm::append_range(all, Arguments{"-include", "kernelc/detail/support.hpp"});
  llvm::append_range(all, flags);
  all.emplace_back("-fno-sanitize=function");  // g++ has neither its handler nor the type mark that it reads.
  std::vector<const char*> words;
  for (const std::string& word : all) {
    // If kernelc is installed in /usr, -isystem would put that folder before the C++ library and break #include_next.
    if (word == "/usr/include" && words.back() == std::string_view("-isystem")) words.back() = "-idirafter";
    words.push_back(word.c_str());
  }

  const auto options = clang::CreateAndPopulateDiagOpts(words);  // They say whether to use colour.
  auto* printer = new clang::TextDiagnosticPrinter(llvm::errs(), versions::lend(*options));
  printer->setPrefix("kernelc");
  clang::DiagnosticsEngine engine(new clang::DiagnosticIDs, versions::lend(*options), printer);
  clang::driver::Driver driver(KERNELC_CLANG, llvm::sys::getDefaultTargetTriple(), engine);
  driver.setCheckInputsExist(settings.unsaved.empty());
  const std::unique_ptr<clang::driver::Compilation> plan(driver.BuildCompilation(words));
  const bool is_refused = !plan || engine.hasErrorOccurred();
  if (is_refused && settings.collects) throw Failure("the compiler's flags or files are wrong");
  if (is_refused) return {};

  frontend::Outcome whole{true, {}};
  for (const clang::driver::Command& job : plan->getJobs()) {
    const llvm::ArrayRef<const char*> arguments = job.getArguments();
    if (arguments.empty() || llvm::StringRef(arguments[0]) != "-cc1") {
      whole.succeeded = whole.succeeded && job.Execute({}, nullptr, nullptr) == 0;
      continue;
    }
    frontend::Outcome outcome = frontend::run({arguments.begin() + 1, arguments.end()}, settings);
    whole.succeeded = whole.succeeded && outcome.succeeded;
    std::ranges::move(outcome.kernels, std::back_inserter(whole.kernels));
    llvm::append_range(whole.messages, outcome.messages);
    llvm::append_range(whole.hovers, outcome.hovers);
    whole.files.merge(outcome.files);
  }
  return whole;
}

/// What -o names, or nothing.
std::string output_of(const CommandLine& line) {
  const Arguments words = line.words({Purpose::Output});
  return words.empty() ? "" : words.back().starts_with("-o") ? words.back().substr(2) : words.back();
}

std::string host_compiler() {
  const char* chosen = std::getenv("KERNELC_CXX");
  return chosen && *chosen ? chosen : default_host_compiler;
}

}  // namespace

frontend::Outcome analyse(const Arguments& arguments, const frontend::Settings& settings) {
  const CommandLine line = parse_command_line(arguments);
  if (line.words({Purpose::Source}).empty()) {
    for (const std::string& file : line.inputs())
      if (!std::filesystem::exists(file)) throw Failure("no such file: '" + file + "'");
    throw Misuse("no C++ source file was given");
  }
  Arguments flags = line.words({Purpose::Both, Purpose::Compile, Purpose::Source});
  llvm::append_range(flags, Arguments{"-fsyntax-only", "-Wno-pragma-once-outside-header"});
  return compile(flags, settings);
}

int build(const Arguments& arguments) {
  const CommandLine line = parse_command_line(arguments);
  line.refuse_to_overwrite(output_of(line));
  if (!line.links) {
    Arguments flags;
    for (const CommandLine::Item& item : line.items)
      if (item.purpose != Purpose::Link || !item.words[0].starts_with('-')) llvm::append_range(flags, item.words);
    return compile(flags).succeeded ? 0 : 1;
  }
  if (line.inputs().empty()) throw Failure("no input files; see kernelc --help");
  if (!line.words({Purpose::Source}).empty()) refuse_what_gcc_cannot_link(line.words({Purpose::Both}), host_compiler());
  const ScratchFolder scratch;
  Arguments link{host_compiler()};
  bool compiled = true;
  for (const CommandLine::Item& item : line.items) {
    if (item.purpose == Purpose::Source) {
      link.push_back(scratch.file(std::to_string(link.size()) + ".o"));
      Arguments flags = line.words({Purpose::Both, Purpose::Compile});
      llvm::append_range(flags, Arguments{"-c", "-x", item.language, item.words[0], "-o", link.back()});
      compiled = compile(flags).succeeded && compiled;
    } else if (item.purpose != Purpose::Compile) {
      llvm::append_range(link, item.words);
    }
  }
  if (!compiled) return 1;
  // LLVM's OpenMP runtime also serves code from g++, and a program must have only one.
  if (std::erase(link, "-fopenmp") > 0)
    link.insert(link.begin() + 1, {"-pthread", "-Wl,--push-state,--no-as-needed,-l:libomp.so.5,--pop-state"});
  const std::string libraries = installation() / "lib";
  llvm::append_range(link, Arguments{"-L", libraries, "-lkernelc", "-Xlinker", "-rpath", "-Xlinker", libraries});
  llvm::append_range(link, library_flags);
  if (const int status = execute(link)) return status;
  if (llvm::is_contained(link, "-shared") || llvm::is_contained(link, "-r")) return 0;  // A later link may complete it.
  return check_link({output_of(line).empty() ? "a.out" : output_of(line)});
}

int run(const Arguments& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  const ScratchFolder scratch;
  Arguments flags{"-O2"}, command{scratch.file("program")};
  flags.insert(flags.end(), arguments.begin(), dashes);
  if (dashes != arguments.end()) command.insert(command.end(), dashes + 1, arguments.end());
  if (std::erase(flags, "--remarks") > 0) {
    const char* topics = std::getenv("KERNELC_LOG");
    setenv("KERNELC_LOG", (std::string(topics ? topics : "") + ",remarks").c_str(), 1);
  }
  const CommandLine line = parse_command_line(flags);
  if (!line.links || !line.words({Purpose::Output}).empty())
    throw Misuse("run keeps no files: leave out 'run' to use -c or -o");
  llvm::append_range(flags, Arguments{"-o", command[0]});
  const int status = build(flags);
  return status != 0 ? status : execute(command);
}

}  // namespace kc::cli
