// What kernelc is timed against. Each peer has a function for a workload, by its name and with the same arguments.
#pragma once
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "tests/bench/workload.hpp"

namespace kc::bench {

/// The elements of an array. `host` is asked each time, which brings them back from a GPU.
struct Memory {
  std::function<void*()> host;
  std::size_t bytes;
  std::string_view type;  ///< NumPy's name for it.
  bool is_written;
};

/// A pointer is to a result on the host.
using Argument = std::variant<int, float, double*, Memory>;

/// Calls a C function of the workload's signature. It is given the address of each array, and ignores the others.
using Invoke = std::function<void(void* function, void* const* addresses)>;

class Peer {
 public:
  virtual ~Peer() = default;
  virtual std::string name() const = 0;
  virtual std::string description() const = 0;

  /// Nothing if the peer lacks this workload.
  virtual std::optional<Contender> contender(const std::string& workload, const std::vector<Argument>& arguments,
                                             const Invoke& invoke) = 0;
};

/// Those that were built, or found, for the default device.
const std::vector<std::unique_ptr<Peer>>& all_peers();

/// Whether the default device is the stand-in GPU, which has peers of its own.
bool is_on_standin();

std::filesystem::path peers_folder();

/// In the Python that KERNELC_BENCH_PYTHON names, or else python3. Null if that lacks the library.
std::unique_ptr<Peer> start_python(const std::string& name, const char* script);

/// Times a small call from that Python, through the kernelc package and through Numba.
void report_python_call();

// The names of contenders that are not among the ordinary peers.
inline const std::string ours = "kernelc", strict = "no fast_math", unchecked = "unchecked",
                         interpreted = "interpreter", unoptimised = "g++ -O0", cublas = "cuBLAS", hand_written = "CUDA",
                         device_copy = "plain copy", function_alone = "the function";

namespace detail {

template <class T>
Argument argument_of(const T& value) {
  if constexpr (std::is_scalar_v<T>) {
    return value;
  } else {
    using Element = typename T::value_type;
    return Memory{[value] { return const_cast<Element*>(data(value)); }, value.size() * sizeof(Element),
                  std::is_same_v<Element, float>    ? "float32"
                  : std::is_same_v<Element, double> ? "float64"
                  : std::is_same_v<Element, int>    ? "int32"
                                                    : "uint8",
                  !std::is_const_v<typename T::element_type>};
  }
}

template <class T>
using InC = std::conditional_t<std::is_scalar_v<T>, T, void*>;

template <class T>
InC<T> in_c(const T& value, void* address) {
  if constexpr (std::is_scalar_v<T>) {
    return value;
  } else {
    return address;
  }
}

}  // namespace detail

/// Each peer's form of a workload. Its arrays are contiguous.
template <class... T>
std::vector<Contender> peers(const std::string& workload, const T&... arguments) {
  const Invoke invoke = [=](void* function, void* const* addresses) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      reinterpret_cast<void (*)(detail::InC<T>...)>(function)(detail::in_c(arguments, addresses[I])...);
    }(std::index_sequence_for<T...>());
  };
  std::vector<Contender> contenders;
  for (const auto& peer : all_peers())
    if (auto found = peer->contender(workload, {detail::argument_of(arguments)...}, invoke))
      contenders.push_back(*found);
  return contenders;
}

/// The driver's copy within a GPU, which reads and writes so many bytes together. Nothing on other devices.
std::vector<Contender> copy_moving(Index bytes);

/// `kernel` under each set of options, and then `others`.
std::vector<Contender> beside(const std::function<void(const Options&)>& kernel, std::vector<Contender> others);

}  // namespace kc::bench
