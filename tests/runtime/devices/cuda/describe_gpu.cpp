// Prints the card, the driver and the NVRTC that programs on this machine get.
#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include "runtime/devices/cuda/context.hpp"

int main() try {
  using namespace kc::runtime::cuda;
  const Context& context = *new Context(0);  // An exit handler closes it.
  int version = 0;
  check(driver().cuDriverGetVersion(&version), "tell its version");
  fmt::print("card     {}\ndriver   for CUDA {}.{}\n", context.description(), version / 1000, version % 1000 / 10);
  fmt::print("NVRTC    {}, compiling for {}\n", context.target().nvrtc->version(), context.target().arch);
} catch (const kc::Error& error) {
  fmt::print(stderr, "no GPU can be used: {}\n", error.what());
  return 1;
}
