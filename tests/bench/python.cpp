// Numba, NumPy, JAX and PyTorch as peers: each is a Python process that takes one command on each line, and answers
// each with one.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/measure.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

const char* python() {
  const char* named = std::getenv("KERNELC_BENCH_PYTHON");
  return named ? named : "python3";
}

class PythonPeer final : public Peer {
 public:
  PythonPeer(std::string name, const std::string& script) : name_(std::move(name)) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO})
      posix_spawn_file_actions_adddup2(&actions, ends[1], standard);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const std::array<const char*, 3> words{python(), script.c_str(), nullptr};
    if (posix_spawnp(&child_, words[0], &actions, nullptr, const_cast<char* const*>(words.data()), environ) != 0)
      child_ = 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    description_ = read_line();
  }
  PythonPeer(const PythonPeer&) = delete;
  PythonPeer& operator=(const PythonPeer&) = delete;

  ~PythonPeer() override {
    close(socket_);
    if (child_) waitpid(child_, nullptr, 0);
  }

  std::string name() const override { return name_; }
  std::string description() const override { return description_; }

  std::optional<Contender> contender(const std::string& workload, const std::vector<Argument>& arguments,
                                     const Invoke& /*invoke*/) override {
    if (ask("has " + workload) != "True") return std::nullopt;
    const auto send = [=, this] {
      ask("clear");
      for (const Argument& argument : arguments) {
        if (const auto* memory = std::get_if<Memory>(&argument)) {
          write_line(fmt::format("array {} {}", memory->type, memory->bytes));
          transfer(memory->host(), memory->bytes, true);
          read_line();
        } else {
          const int* whole = std::get_if<int>(&argument);
          ask(whole ? fmt::format("int {}", *whole) : fmt::format("float {}", std::get<float>(argument)));
        }
      }
    };
    const auto fetch = [=, this] {
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        const auto* memory = std::get_if<Memory>(&arguments[i]);
        if (!memory || !memory->is_written) continue;
        write_line(fmt::format("fetch {}", i));
        transfer(memory->host(), memory->bytes, false);
        read_line();
      }
    };
    return Contender{name(), [=, this] { ask("run " + workload); }, send, fetch};
  }

 private:
  void transfer(void* memory, std::size_t bytes, bool outward) const {
    for (std::size_t done = 0; done < bytes;) {
      char* at = static_cast<char*>(memory) + done;
      const ssize_t moved =
          outward ? send(socket_, at, bytes - done, MSG_NOSIGNAL) : recv(socket_, at, bytes - done, 0);
      if (moved <= 0) throw Error("the " + name_ + " peer has stopped");
      done += moved;
    }
  }

  void write_line(std::string line) const {
    line += '\n';
    transfer(line.data(), line.size(), true);
  }

  /// Empty if the process has ended. Nothing follows an answer, so this cannot read too far.
  std::string read_line() const {
    std::string line;
    std::array<char, 256> piece{};
    while (!line.ends_with('\n')) {
      const ssize_t got = recv(socket_, piece.data(), piece.size(), 0);
      if (got <= 0) return {};
      line.append(piece.data(), got);
    }
    line.pop_back();
    return line;
  }

  std::string ask(const std::string& command) const { return write_line(command), read_line(); }

  int socket_ = -1;
  pid_t child_ = 0;
  std::string name_, description_;
};

}  // namespace

std::unique_ptr<Peer> start_python(const std::string& name, const char* script) {
  auto peer = std::make_unique<PythonPeer>(name, peers_folder() / script);
  return peer->description().empty() ? nullptr : std::move(peer);
}

void report_python_call() {
  setenv("KERNELC_BENCH_PYTHON", python(), 0);
  setenv("PYTHON_CALL", (peers_folder() / "python_call.py").c_str(), 1);
  FILE* child = popen(R"("$KERNELC_BENCH_PYTHON" "$PYTHON_CALL" 2>/dev/null)", "r");
  std::vector<double> own, numba, ratios;
  for (double a = 0, b = 0; child && std::fscanf(child, "%lf %lf", &a, &b) == 2;) {
    own.push_back(a);
    numba.push_back(b);
    ratios.push_back(b / a);
  }
  if (!child || pclose(child) != 0)
    return fmt::print("{:<18}needs a Python with Numba that can import build/python\n", "python_call");
  print_row("python_call", ours, own, {});
  print_row("", "Numba", numba, ratios);
}

}  // namespace kc::bench
