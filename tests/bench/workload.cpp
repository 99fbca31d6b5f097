#include "tests/bench/workload.hpp"

#include <random>

namespace kc::bench {

Array<const float> random_array(Index size) {
  static std::mt19937 engine(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  const Array<float> values = empty<float>(size);
  for (float& value : values) value = uniform(engine);
  return values;
}

}  // namespace kc::bench
