// What the samples' main functions share: arguments, errors and progress.
#pragma once
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

class Arguments {
 public:
  Arguments(int argc, char** argv) : words_(argv + 1, argv + argc) {}

  std::size_t size() const { return words_.size(); }
  const std::string& operator[](std::size_t position) const { return words_.at(position); }

  /// The whole number there, or `otherwise` if there are fewer arguments.
  int number(std::size_t position, int otherwise, int least, int greatest) const {
    if (position >= size()) return otherwise;
    const std::string& word = words_[position];
    int value = least - 1;
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, value).ptr == end && value >= least && value <= greatest) return value;
    throw std::runtime_error("'" + word + "' is not a number from " + std::to_string(least) + " to " +
                             std::to_string(greatest));
  }

 private:
  std::vector<std::string> words_;
};

/// `usage` is as in "mandelbrot OUT.png [WIDTH]", and says how many arguments there may be. Gives the exit status.
inline int run_sample(int argc, char** argv, const std::string& usage, void (*sample)(const Arguments&)) {
  const Arguments arguments(argc, argv);
  std::size_t most = 0, optional = 0;
  for (const char c : usage) most += c == ' ', optional += c == '[';
  if (arguments.size() > most || arguments.size() < most - optional || (argc > 1 && arguments[0].starts_with("--"))) {
    std::fprintf(stderr, "usage: %s\n", usage.c_str());
    return 2;
  }
  try {
    sample(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", usage.substr(0, usage.find(' ')).c_str(), error.what());
    return 1;
  }
}

/// One line that changes on a terminal, and elsewhere a line for each tenth.
inline void show_progress(const char* unit, long done, long total) {
  const bool is_terminal = isatty(STDERR_FILENO);
  const int parts = is_terminal ? 200 : 10;
  if (done * parts / total != (done - 1) * parts / total)
    std::fprintf(stderr, "%s %ld of %ld%c", unit, done, total, is_terminal && done < total ? '\r' : '\n');
}
