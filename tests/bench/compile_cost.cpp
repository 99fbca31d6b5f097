// compile-cost [FILE...]: the processor time that kernelc takes to compile a file, over what clang++ takes.
//
// Plain clang++ reads none of the headers that only kernelc needs. Its code generator reports each launch as an error,
// and goes on to the end, so its status says nothing.
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <vector>

namespace {

constexpr int rounds = 7;

double seconds_of(std::vector<std::string> command, bool must_succeed) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!must_succeed) posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  int status = 0;
  rusage used{};
  const bool ran = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ) == 0 &&
                   wait4(child, &status, 0, &used) == child;
  posix_spawn_file_actions_destroy(&actions);
  if (!ran || (must_succeed && status != 0)) throw std::runtime_error(command[0] + " failed");
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return seconds(used.ru_utime) + seconds(used.ru_stime);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void compare(const std::filesystem::path& file, const char* level, bool links) {
  const auto command = [&](const char* compiler) {
    return std::vector<std::string>{compiler,
                                    "-std=c++20",
                                    level,
                                    "-ferror-limit=0",
                                    std::string("-I") + SOURCE_ROOT,
                                    "-isystem",
                                    std::string(SOURCE_ROOT) + "/dsl/include",
                                    "-isystem/usr/include/eigen3",
                                    "-c",
                                    file,
                                    "-o",
                                    "/dev/null"};
  };
  std::vector<std::string> kernelc = command(KERNELC);
  if (links) kernelc.emplace_back("-fkernel-link");
  std::vector<double> own, plain, ratios;
  for (int round = 0; round < rounds; ++round) {
    own.push_back(seconds_of(kernelc, true));
    plain.push_back(seconds_of(command(CLANG), false));
    ratios.push_back(own.back() / plain.back());
  }
  fmt::print("{:<24}{:<5}{:<14}{:>9.2f}{:>9.2f}{:>7.2f}  {:.2f} to {:.2f}\n", file.filename().string(), level,
             links ? "-fkernel-link" : "", median(own), median(plain), median(ratios), std::ranges::min(ratios),
             std::ranges::max(ratios));
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::filesystem::path> files(argv + 1, argv + argc);
  if (files.empty())
    files = {SOURCE_ROOT "/samples/dense.cpp", SOURCE_ROOT "/samples/blur.cpp",
             SOURCE_ROOT "/samples/membrane/element.cpp", SOURCE_ROOT "/tests/runtime/module/functions.cpp"};
  fmt::print("Seconds of processor time: medians of {} pairs\n{:<43}{:>9}{:>9}{:>7}  range\n", rounds, "", "kernelc",
             "clang++", "ratio");
  for (const auto& file : files)
    for (const char* level : {"-O0", "-O2"})
      for (const bool links : {false, true}) compare(file, level, links);
} catch (const std::exception& error) {
  std::fprintf(stderr, "compile-cost: %s\n", error.what());
  return 1;
}
