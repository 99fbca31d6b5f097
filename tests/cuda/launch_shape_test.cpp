#include "compiler/cuda/launch_shape.hpp"

#include <vector>

#include "tests/catch.hpp"

using kc::cuda::Grid;

namespace {

std::vector<Grid> grids_of(const std::vector<std::int64_t>& shape) {
  std::vector<Grid> grids;
  kc::cuda::for_each_grid(shape, [&](const Grid& grid) { grids.push_back(grid); });
  return grids;
}

}  // namespace

TEST_CASE("a short last axis leaves the block to the axes before it") {
  const std::vector<Grid> grids = grids_of({1000, 3});
  REQUIRE(grids.size() == 1);
  CHECK(grids[0].threads == std::array<unsigned, 3>{4, 64, 1});
  CHECK(grids[0].blocks == std::array<unsigned, 3>{1, 16, 1});
  CHECK(grids_of({1000, 1, 1})[0].threads == std::array<unsigned, 3>{1, 1, 64});
}

TEST_CASE("an axis past CUDA's limit takes several grids, which meet exactly") {
  const std::vector<Grid> rows = grids_of({70000, 256});
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].blocks[1] == 65535);
  CHECK(rows[1].origin[1] == 65535);
  CHECK(rows[1].blocks[1] == 70000 - 65535);

  CHECK(grids_of({std::int64_t{1} << 33}).size() == 1);
  const std::vector<Grid> huge = grids_of({std::int64_t{1} << 39});
  REQUIRE(huge.size() == 2);
  CHECK(huge[1].origin[0] == std::int64_t{INT32_MAX} * 256);
  CHECK(huge[1].blocks[0] == 1);
}
