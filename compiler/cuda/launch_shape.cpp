#include "compiler/cuda/launch_shape.hpp"

#include <algorithm>

namespace kc::cuda {
namespace {

constexpr std::array<std::int64_t, 3> max_blocks{INT32_MAX, 65535, 65535};
constexpr std::array<std::int64_t, 3> max_threads{threads_per_block, threads_per_block, 64};

}  // namespace

void for_each_grid(std::span<const std::int64_t> shape, const std::function<void(const Grid&)>& visit) {
  std::array<std::int64_t, 3> extent{1, 1, 1};
  for (std::size_t i = 0; i < shape.size(); ++i) extent[std::min<std::size_t>(i, 2)] *= shape[shape.size() - 1 - i];

  // A short axis leaves the rest of the block to the next one.
  Grid grid{};
  std::int64_t room = threads_per_block;
  for (std::size_t d = 0; d < 3; ++d) {
    grid.threads[d] = std::bit_ceil(static_cast<unsigned>(std::min({extent[d], room, max_threads[d]})));
    room /= grid.threads[d];
  }

  const auto split = [&](std::size_t d, const auto& inner) {
    for (std::int64_t left = extent[d]; left > 0; left -= std::int64_t{grid.blocks[d]} * grid.threads[d]) {
      grid.origin[d] = extent[d] - left;
      grid.blocks[d] = static_cast<unsigned>(std::min((left - 1) / grid.threads[d] + 1, max_blocks[d]));
      inner();
    }
  };
  split(2, [&] { split(1, [&] { split(0, [&] { visit(grid); }); }); });
}

}  // namespace kc::cuda
