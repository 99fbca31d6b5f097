// kernelc launcher [LAUNCHER... --then] COMPILER FLAGS...: kernelc_sources puts it before each compile command.
#include <link.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/system.hpp"

namespace kc::cli {
namespace {

namespace fs = std::filesystem;

std::string build_id_of(const dl_phdr_info& object) {
  for (const ElfW(Phdr) & segment : llvm::ArrayRef(object.dlpi_phdr, object.dlpi_phnum)) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* at = reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
    for (const char* end = at + segment.p_memsz; segment.p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= end;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(at);
      const char* contents = at + llvm::alignTo(sizeof note + note.n_namesz, segment.p_align);
      if (note.n_type == NT_GNU_BUILD_ID) return llvm::toHex(llvm::StringRef(contents, note.n_descsz));
      at = contents + llvm::alignTo(note.n_descsz, segment.p_align);
    }
  }
  const fs::path file = *object.dlpi_name ? object.dlpi_name : "/proc/self/exe";
  return std::to_string(fs::file_size(file)) + "." +
         std::to_string(fs::last_write_time(file).time_since_epoch().count());
}

/// Changes with any code that can affect an object file: this program's, Clang's and LLVM's.
std::string compiler_identity() {
  std::string identity;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* text) {
        const std::string name = fs::path(object->dlpi_name).filename();
        if (name.empty() || name.starts_with("libclang") || name.starts_with("libLLVM"))
          *static_cast<std::string*>(text) += build_id_of(*object);
        return 0;
      },
      &identity);
  return identity;
}

/// The command to put before kernelc, or nothing. Other launchers, such as distcc, would not know what to do with it.
Arguments cache_for(const Arguments& launchers, const std::string& compiler) {
  const auto is_cache = [](const std::string& word) {
    return fs::path(word).filename() == "ccache" || word.ends_with("/.ci/cached");  // kernelc's own script around it.
  };
  if (llvm::any_of(launchers, is_cache)) return launchers;
  const fs::path program = real_program(compiler);
  return is_cache(program) ? Arguments{program} : Arguments{};
}

[[noreturn]] void compile_through(Arguments command, const Arguments& flags) {
  // The identity is a flag, so that no setting of ccache can leave it out of the key. The headers' folder is one for
  // the same reason. A kernel's messages quote its source, so kernelc must not be given the preprocessor's output.
  setenv("CCACHE_COMPILERCHECK", "none", 1);
  setenv("CCACHE_COMPILERTYPE", "clang", 1);
  setenv("CCACHE_CPP2", "true", 1);
  unsetenv("CCACHE_NOCPP2");
  for (const char* variable : {"CCACHE_PREFIX", "CCACHE_COMPILER"}) setenv(variable, "", 1);
  llvm::append_range(command,
                     Arguments{fs::read_symlink("/proc/self/exe"), std::string(identity_flag) + compiler_identity(),
                               "-isystem", canonical(installation() / "include")});
  llvm::append_range(command, flags);
  become(command);
}

}  // namespace

int launcher(const Arguments& arguments) {
  const auto then = llvm::find(arguments, "--then");
  const Arguments launchers(arguments.begin(), then == arguments.end() ? arguments.begin() : then);
  const Arguments command(then == arguments.end() ? arguments.begin() : then + 1, arguments.end());
  if (command.empty()) throw Misuse("launcher needs a compiler command");
  const auto first_flag =
      llvm::find_if(command, [](const std::string& word) { return word.starts_with('-') || word.starts_with('@'); });
  const Arguments given = expand_response_files({first_flag, command.end()});
  if (first_flag == command.begin() || !llvm::is_contained(given, "-DKERNELC_SOURCE")) {
    Arguments whole = launchers;
    llvm::append_range(whole, command);
    become(whole);
  }
  const Arguments flags = with_headers_as_text(given);
  refuse_what_gcc_cannot_link(flags, first_flag[-1]);
  if (const Arguments cache = cache_for(launchers, first_flag[-1]); !cache.empty()) compile_through(cache, flags);
  return build(flags);
}

}  // namespace kc::cli
