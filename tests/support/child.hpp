// Parts of a test that need a process of their own.
#pragma once
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>

namespace kc::test {

/// Forks a child that exits with what `work` returns, running its exit handlers. `work` must not use Catch2.
template <class Work>
pid_t start_child(const Work& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  for (const int handled_by_catch : {SIGABRT, SIGSEGV, SIGILL, SIGFPE}) std::signal(handled_by_catch, SIG_DFL);
  alarm(600);
  try {
    std::exit(work());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "a child threw: %s\n", error.what());
    _exit(99);
  }
}

/// The exit status, or minus the signal that ended it.
inline int outcome_of(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, 0) != child) return 98;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace kc::test
