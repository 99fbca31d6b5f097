// kc::compile: runs `kernelc module` on files in memory, and keeps the result until a header that it read changes.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <kernelc/module.hpp>

#include <cstring>
#include <map>
#include <mutex>

#include "runtime/cache/disk_cache.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/program_image.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc {
namespace runtime {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, int error = errno) {
  throw CompileError(fmt::format("kc::compile cannot {}: {}", action, std::strerror(error)));
}

fs::path compiler() {
  const fs::path prefix = own_library_folder().parent_path();
  for (const fs::path& root : {prefix, prefix.parent_path()})  // The second is for lib/x86_64-linux-gnu.
    if (const fs::path program = root / "bin/kernelc"; access(program.c_str(), X_OK) == 0) return program;
  throw CompileError(
      fmt::format("kc::compile needs the program {}, which is missing", (prefix / "bin/kernelc").string()));
}

class MemoryFile : detail::NonCopyable {
 public:
  /// The child's descriptors are 0 to 3, and setting one must not close another of these.
  explicit MemoryFile(std::string_view contents = {}) {
    const int first = open_memory_file();
    if (first < 0) fail("make a file in memory");
    descriptor = fcntl(first, F_DUPFD_CLOEXEC, 4);
    close(first);
    if (descriptor < 0) fail("make a file in memory");
    for (std::size_t done = 0; done < contents.size();) {
      const ssize_t count = pwrite(descriptor, &contents[done], contents.size() - done, static_cast<off_t>(done));
      if (count < 0) {
        close(descriptor);
        fail("write the source");
      }
      done += count;
    }
  }
  ~MemoryFile() { close(descriptor); }

  std::string contents() const {
    std::string bytes;
    std::vector<char> piece(16384);
    for (ssize_t count = 0;
         (count = pread(descriptor, piece.data(), piece.size(), static_cast<off_t>(bytes.size()))) > 0;)
      bytes.append(piece.data(), count);
    return bytes;
  }

  int descriptor;
};

/// Changes whenever the file may have.
std::string stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "missing";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/// The prerequisites of a rule for make.
std::vector<std::string> files_in(std::string_view rule) {
  std::vector<std::string> files(1);
  for (std::size_t i = rule.find(':') + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += rule[++i];
    } else if (rule[i] == ' ' || rule[i] == '\n' || pair == "\\\n") {
      files.emplace_back();
    } else {
      files.back() += rule[i];
    }
  }
  std::erase(files, "");
  return files;
}

/// An entry has two lines for each header, its path and its stamp, then an empty line, then the module.
std::optional<std::string_view> module_in(std::string_view entry) {
  while (!entry.starts_with('\n')) {
    const std::size_t path_end = entry.find('\n'), stamp_end = entry.find('\n', path_end + 1);
    if (stamp_end == std::string_view::npos ||
        stamp_of(std::string(entry.substr(0, path_end))) != entry.substr(path_end + 1, stamp_end - path_end - 1))
      return std::nullopt;
    entry.remove_prefix(stamp_end + 1);
  }
  return entry.substr(1);
}

std::string make_entry(std::vector<std::string> command, std::string_view source) {
  const std::array files{MemoryFile(source), MemoryFile(), MemoryFile(), MemoryFile()};
  command.insert(command.end(), {"-include", "kernelc/kernelc.hpp", "-MD", "-MF", path_of_descriptor(3), "-MT",
                                 "module", "-o", "-", "-x", "c++", "-"});
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  timespec started{};
  clock_gettime(CLOCK_REALTIME_COARSE, &started);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(files); ++i) posix_spawn_file_actions_adddup2(&actions, files[i].descriptor, i);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) fail("run " + command[0], error);
  int status = 0;  // Stays 0 if the program ignores SIGCHLD. An empty output then shows a failure.
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  const std::string module = files[1].contents();
  if (status != 0 || module.empty())
    throw CompileError(files[2].contents() +
                       (WIFSIGNALED(status) ? fmt::format("kernelc ended: {}", strsignal(WTERMSIG(status))) : ""));
  std::string entry;
  for (const std::string& path : files_in(files[3].contents())) {
    struct stat header{};
    const bool is_settled =
        stat(path.c_str(), &header) != 0 ||
        std::pair(header.st_ctim.tv_sec, header.st_ctim.tv_nsec) < std::pair(started.tv_sec, started.tv_nsec);
    entry += fmt::format("{}\n{}\n", path, is_settled ? stamp_of(path) : "changed meanwhile");
  }
  return entry + '\n' + module;
}

}  // namespace
}  // namespace runtime

Module compile(std::string_view source, const std::vector<std::string>& flags) {
  using namespace runtime;
  std::vector<std::string> command{compiler(), "module"};
  command.insert(command.end(), flags.begin(), flags.end());
  std::string identity = fmt::format("module {}", stamp_of(command[0]));
  for (const std::string& word : command) {
    if (word.find('\0') != std::string::npos) throw CompileError("a flag for kc::compile holds a zero byte");
    identity += fmt::format(" {} {} {}", word.size(), word, word.starts_with('@') ? stamp_of(word.substr(1)) : "");
  }
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH"})
    identity += fmt::format("{}{}", '\0', std::getenv(variable) ? std::getenv(variable) : "");
  const Digest key = digest_of(fmt::format("{}{}{}", identity, '\0', source));

  static auto& entries = *new std::map<Digest, std::string>;  // For when there is no cache on disk.
  static std::mutex mutex;
  const InRuntime inside;
  const DiskCache cache = DiskCache::from_environment();
  std::unique_lock lock(mutex);
  std::string entry = entries.contains(key) ? entries[key] : "";
  lock.unlock();
  if (entry.empty()) entry = cache.load(key).value_or("");
  std::optional<std::string_view> module = module_in(entry);
  const bool is_cached = module.has_value();
  if (!is_cached) {
    cache.store(key, entry = make_entry(command, source));
    module = std::string_view(entry).substr(entry.starts_with('\n') ? 1 : entry.find("\n\n") + 2);
  }
  if (ir::logs(ir::Topic::Jit)) say(fmt::format("kc::compile {}", is_cached ? "found its module" : "ran kernelc"));
  lock.lock();
  entries[key] = entry;
  return Module::from_bytes(std::as_bytes(std::span(*module)));
}

}  // namespace kc
