#include "tests/bench/peers.hpp"

#include <dlfcn.h>

#include "tests/runtime/devices/cuda/standin/control.hpp"

namespace kc::bench {
namespace {

/// A library from the folder `peers`. One for a GPU also sends and fetches arrays, and waits.
class Library final : public Peer {
 public:
  Library(std::string name, void* handle) : name_(std::move(name)), handle_(handle) {}

  std::string name() const override { return name_; }
  std::string description() const override { return symbol<const char*()>("description")(); }

  std::optional<Contender> contender(const std::string& workload, const std::vector<Argument>& arguments,
                                     const Invoke& invoke) override {
    void* function = dlsym(handle_, workload.c_str());
    if (!function) return std::nullopt;
    auto* const send = symbol<void*(void*, const void*, std::size_t)>("send_array");
    auto* const fetch = symbol<void(void*, const void*, std::size_t)>("fetch_array");
    const auto release = [free = symbol<void(void*)>("free_array")](std::vector<void*>* addresses) {
      for (void* address : *addresses)
        if (free) free(address);
      delete addresses;
    };
    const std::shared_ptr<std::vector<void*>> addresses(new std::vector<void*>(arguments.size()), release);
    const auto for_each_array = [=](auto visit) {
      return [=] {
        for (std::size_t i = 0; i < arguments.size(); ++i)
          if (const auto* memory = std::get_if<Memory>(&arguments[i])) visit((*addresses)[i], *memory);
      };
    };
    Contender contender{name_, [=] { invoke(function, addresses->data()); },
                        for_each_array([=](void*& address, const Memory& memory) {
                          address = send ? send(address, memory.host(), memory.bytes) : memory.host();
                        }),
                        for_each_array([=](void* address, const Memory& memory) {
                          if (fetch && memory.is_written) fetch(memory.host(), address, memory.bytes);
                        })};
    if (auto* const wait = symbol<void()>("wait_for_all")) contender.wait = wait;
    return contender;
  }

 private:
  template <class Function>
  Function* symbol(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

  std::string name_;
  void* handle_;
};

std::vector<std::unique_ptr<Peer>> find_peers() {
  setenv("KMP_BLOCKTIME", "10", 0);  // By default Clang's workers would spin through the next contender's turn.
  std::vector<std::unique_ptr<Peer>> peers;
  const auto add = [&](const std::string& name, const char* file) {
    if (void* handle = dlopen((peers_folder() / file).c_str(), RTLD_NOW | RTLD_LOCAL))
      peers.push_back(std::make_unique<Library>(name, handle));
  };
  if (is_on_standin()) {
    add(hand_written, "standin-cuda.so");
    return peers;
  }
  if (is_gpu()) {
    add(hand_written, "cuda.so");
    add(cublas, "cuda-blas.so");
    add("CUB", "cuda-cub.so");
    add("driver", "cuda-driver.so");
    return peers;
  }
  add("g++", "gcc.so");
  add("Clang", "clang.so");
  add("ISPC", "ispc.so");
  for (const auto& [name, script] : {std::pair("Numba", "numba_peer.py"),
                                     {"NumPy", "numpy_peer.py"},
                                     {"JAX", "jax_peer.py"},
                                     {"PyTorch", "torch_peer.py"}})
    if (auto peer = start_python(name, script)) peers.push_back(std::move(peer));
  add(unoptimised, "serial.so");
  return peers;
}

}  // namespace

bool is_on_standin() { return is_gpu() && standin::find_control(); }

std::filesystem::path peers_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/peers";
}

const std::vector<std::unique_ptr<Peer>>& all_peers() {
  static const auto peers = find_peers();
  return peers;
}

std::vector<Contender> copy_moving(Index bytes) {
  if (!is_gpu() || bytes == 0) return {};
  const Array<const float> from = random_array(bytes / 8);
  std::vector<Contender> copies = peers("copy", static_cast<int>(from.size()), from, Array<float>(from.size()));
  for (Contender& copy : copies) copy.name = device_copy, copy.is_yardstick = true;
  return copies;
}

std::vector<Contender> beside(const std::function<void(const Options&)>& kernel, std::vector<Contender> others) {
  const auto with = [=](const std::string& name, const Options& options) {
    return Contender{name, [=] { kernel(options); }};
  };
  others.insert(others.begin(), {with(ours, fast), with(strict, {}), with(unchecked, {true, true}),
                                 with(interpreted, {.fast_math = true, .device = "interpreter"})});
  return others;
}

}  // namespace kc::bench
