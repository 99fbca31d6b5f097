// Runs on three ranks. Each prints its device and how many processors that has.
#include <kernelc/mpi.hpp>

#include "tests/runtime/core/expect.hpp"

namespace {

using Values = std::vector<int>;

/// Element (i, j) is 100 * rank + 10 * i + j.
kc::Array<int, 2> grid_of(int rank, int rows, int columns) {
  return kc::generate({rows, columns}, [=](int i, int j) { return 100 * rank + 10 * i + j; });
}

void test_messages(const kc::mpi::World& world) {
  const auto grid = grid_of(world.rank(), 2, 3);
  if (world.rank() == 0) {
    world.send(grid.transpose(), 1);
    world.send(grid, 1, 7);
    world.send(grid.slice(0, 0), 1);
    EXPECT(throws<kc::Error>([&] { world.send(grid, 3); }, "MPI could not send"));
  } else if (world.rank() == 1) {
    world.receive(grid.slice<1>(2, -1, -1), 0);
    EXPECT(
        throws<kc::ShapeError>([&] { world.receive(grid.slice(0, 1), 0, 7); }, "sent 24 bytes, and the view takes 12"));
    world.receive(grid.slice(1, 1), 0);
    EXPECT(grid.to_vector() == Values{1, 10, 0, 12, 2, 11});
  }

  // Too large for MPI to buffer, and sent from where it arrives.
  const auto large = grid_of(world.rank(), 500, 500);
  const int before = (world.rank() + 2) % 3, after = (world.rank() + 1) % 3;
  world.exchange(large, after, large, before);
  EXPECT(large.to_vector() == grid_of(before, 500, 500).to_vector());
}

void test_halos(const kc::mpi::World& world) {
  const int rank = world.rank(), before = (rank + 2) % 3, after = (rank + 1) % 3, own = 100 * rank;
  const auto rows = grid_of(rank, 4, 1);
  world.exchange_halo(rows);
  EXPECT(rows.to_vector() == Values{rank == 0 ? 0 : own - 80, own + 10, own + 20, rank == 2 ? 230 : own + 110});

  const auto ring = grid_of(rank, 2, 7);
  world.exchange_halo<1>(ring, 2, before, after);
  EXPECT(ring[1].to_vector() == Values{100 * before + 13, 100 * before + 14, own + 12, own + 13, own + 14,
                                       100 * after + 12, 100 * after + 13});
  EXPECT(throws<kc::ShapeError>([&] { world.exchange_halo(ring); }, "no room"));
}

void test_collectives(const kc::mpi::World& world) {
  const int rank = world.rank();
  EXPECT(world.allreduce(rank + 0.5) == 4.5);
  using Digits = std::pair<int, int>;  // A number, and ten to the power of its length.
  const auto join = [](Digits a, Digits b) { return Digits(a.first * b.second + b.first, a.second * b.second); };
  EXPECT(world.allreduce(Digits(rank + 1, 10), join).first == 123);

  const auto grid = grid_of(rank, 2, 2);
  world.allreduce(grid.slice<1>(1, 2));
  EXPECT(grid.to_vector() == Values{100 * rank, 303, 100 * rank + 10, 333});
  EXPECT(throws<kc::ShapeError>([&] { world.allreduce(grid.slice(0, rank)); }, "of two ranks differ"));

  const auto whole = world.gather(grid_of(rank, rank, 1), 1);
  EXPECT(whole.to_vector() == (rank == 1 ? Values{100, 200, 210} : Values{}));
  EXPECT(world.part_of(8).begin == 3 * rank && world.part_of(8).size() == (rank < 2 ? 3 : 2));
}

}  // namespace

int main() {
  const kc::mpi::World world;
  EXPECT(world.size() == 3);
  test_messages(world);
  test_halos(world);
  test_collectives(world);
  EXPECT(throws<kc::DeviceError>([] { kc::share_machine(0, 1); }, "before the first launch"));
  std::printf("rank %d: %s, %d\n", world.rank(), kc::Device().name().c_str(), kc::Device().capabilities().processors);
}
