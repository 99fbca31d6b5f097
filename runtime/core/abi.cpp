// The types that built programs share with libkernelc by layout. A change to one needs a new minor version in
// <kernelc/version.hpp>, which gives the library a new SONAME and makes it refuse older programs' kernels. These
// assertions stop the build until that is done: update them together with the version.
#include <kernelc/kernelc.hpp>

#include <cstddef>

namespace kc {
namespace {

struct Anything {
  template <class T>
  operator T() const;  // NOLINT(*-explicit-*)
};

/// A new `bool` may fit into padding, and so change no size and no offset.
template <class T, class... Fields>
constexpr std::size_t count_fields() {
  if constexpr (requires { T{Fields()..., {}}; }) {
    return count_fields<T, Fields..., Anything>();
  } else {
    return sizeof...(Fields);
  }
}

template <class T>
constexpr bool has_layout(std::size_t size, std::size_t fields) {
  return sizeof(T) == size && count_fields<T>() == fields;
}

static_assert(KERNELC_VERSION / 100 == 2);

static_assert(has_layout<Options>(56, 5));
static_assert(offsetof(Options, fast_math) == 0 && offsetof(Options, unchecked) == 1 && offsetof(Options, name) == 8 &&
              offsetof(Options, device) == 24 && offsetof(Options, stream) == 32);
static_assert(has_layout<Capabilities>(24, 5));
static_assert(has_layout<UnusableDevice>(2 * sizeof(std::string), 2));
static_assert(has_layout<detail::Foreign>(64, 8));
static_assert(has_layout<detail::Elements>(48, 6));
static_assert(has_layout<detail::Symbol>(32, 4) && has_layout<detail::Unit>(16, 2));
static_assert(has_layout<detail::HostRun>(32, 4) && sizeof(detail::Site) == 40 && sizeof(detail::Storage) == 24 &&
              sizeof(detail::Layout<1>) == 32);
static_assert(sizeof(Device) == 8 && sizeof(Stream) == 16 && sizeof(Event) == 16 && sizeof(Graph) == 16);

}  // namespace
}  // namespace kc
