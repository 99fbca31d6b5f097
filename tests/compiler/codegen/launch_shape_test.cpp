#include "compiler/codegen/cuda/launch_shape.hpp"

#include <vector>

#include "tests/catch.hpp"

using kc::cuda::Mapping;

namespace {

struct Grid : kc::cuda::Grid, kc::cuda::LaunchParameter {};

std::vector<Grid> grids_of(const std::vector<std::int64_t>& shape, const Mapping& mapping = {}) {
  std::vector<Grid> grids;
  kc::cuda::LaunchParameter parameter;
  kc::cuda::for_each_grid(mapping, shape, parameter,
                          [&](const kc::cuda::Grid& grid) { grids.push_back({grid, parameter}); });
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

TEST_CASE("a block takes a piece of several rows, if there are several") {
  CHECK(grids_of({1000, 1000})[0].threads == std::array<unsigned, 3>{64, 4, 1});
  CHECK(grids_of({2, 1000})[0].threads == std::array<unsigned, 3>{128, 2, 1});
  CHECK(grids_of({1001, 1000}, {.kind = Mapping::Scheme::Columns, .width = 4})[0].blocks ==
        std::array<unsigned, 3>{16, 63, 1});
}

TEST_CASE("a small launch is spread over the processors") {
  CHECK(grids_of({4096}, {.processors = 132})[0].threads[0] == 64);
  CHECK(grids_of({1 << 20}, {.processors = 132})[0].threads[0] == 256);
}

TEST_CASE("an axis past CUDA's limit takes several grids, which meet exactly") {
  const std::vector<Grid> rows = grids_of({70000, 1024}, {.width = 4});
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

TEST_CASE("a block has the size that occupancy asks for, even if that is no power of two") {
  CHECK(grids_of({1000}, {.threads = 192})[0].blocks[0] == 6);
  CHECK(grids_of({1000, 20}, {.threads = 192})[0].threads == std::array<unsigned, 3>{32, 6, 1});
  CHECK(grids_of({1000, 2}, {.kind = Mapping::Scheme::Warps, .threads = 192})[0].threads ==
        std::array<unsigned, 3>{64, 3, 1});
}

TEST_CASE("groups past CUDA's limit take several grids") {
  const std::vector<Grid> grids = grids_of({70000, 3}, {.kind = Mapping::Scheme::Groups, .threads = 1000});
  REQUIRE(grids.size() == 2);
  CHECK(grids[1].threads == std::array<unsigned, 3>{1000, 1, 1});
  CHECK(grids[1].blocks == std::array<unsigned, 3>{3, 70000 - 65535, 1});
}

TEST_CASE("a sweep is one grid, whose reach is written as an index") {
  const std::vector<Grid> grids =
      grids_of({1000000, 10, 7}, {.kind = Mapping::Scheme::GridStride, .width = 4, .max_blocks = 2});
  REQUIRE(grids.size() == 1);
  CHECK(grids[0].blocks[0] == 2);
  CHECK(grids[0].stride == std::array<std::int64_t, 4>{25, 6, 0, 0});  // 2048 places, in rows of 8.
}
