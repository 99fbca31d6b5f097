// The everyday kernels as workloads. Each contender has arrays of its own, so they are compared by a checksum.
#include <dlfcn.h>

#include "tests/bench/everyday/instance.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {

Workload everyday(std::string_view name) {
  using Make = decltype(&make_everyday);
  const auto open = [](const char* file) { return dlopen((peers_folder() / file).c_str(), RTLD_NOW | RTLD_LOCAL); };
  const auto make_in = [](void* library) {
    return reinterpret_cast<Make>(library ? dlsym(library, "make_everyday") : nullptr);
  };
  const auto find = [&](const char* file) { return make_in(open(file)); };
  Instance reference;
  find("everyday-reference.so")(name, {}, reference);
  reference.run();

  const auto checksum = std::make_shared<double>();
  std::vector<Contender> contenders;
  const auto add = [&](const std::string& who, Make make, Mode mode) {
    const auto own = std::make_shared<Instance>();
    if (make)
      contenders.push_back(
          {who, [=] { own->run(); }, [=] { make(name, mode, *own); }, [=] { *checksum = own->checksum(); }});
  };
  add(ours, make_everyday, {});
  add(strict, make_everyday, {.fast_math = false});
  add(unchecked, make_everyday, {.unchecked = true});
  if (is_gpu()) {
    void* library = open(is_on_standin() ? "standin-cuda-everyday.so" : "cuda-everyday.so");
    add(hand_written, make_in(library), {});
    if (library) contenders.back().wait = reinterpret_cast<void (*)()>(dlsym(library, "wait_for_all"));
  } else {
    add("g++", find("everyday-gcc.so"), {});
    add("g++ simd", find("everyday-gcc-simd.so"), {});
    add("Clang", find("everyday-clang.so"), {});
    add("Clang simd", find("everyday-clang-simd.so"), {});
  }
  return {contenders, [] {}, [=, expected = reference.checksum()] { return std::abs(*checksum / expected - 1); }, 1e-5};
}

}  // namespace kc::bench
