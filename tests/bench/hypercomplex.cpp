// kc::multiply on sedenions, beside a recursion that finds one component at a time.
#include <kernelc/hypercomplex.hpp>

#include "tests/bench/peers.hpp"

namespace kc::bench {

Workload hypercomplex_multiply() {
  constexpr int count = 1 << 16, n = 16;
  const Array<const float, 2> a = random_array(count * n).reshape(count, n);
  const Array<const float, 2> b = random_array(count * n).reshape(count, n);
  const Array<float, 2> out(count, n);
  std::vector<Contender> contenders = peers("sedenion", count, n, a, b, out);
  contenders.insert(contenders.begin(), {"kernelc", [=] { multiply_into(out, a, b, fast); }});
  return {contenders, [=] { out.fill(wiped); }, [=] { return cayley_dickson_error(a, b, out); }, 1e-5};
}

}  // namespace kc::bench
