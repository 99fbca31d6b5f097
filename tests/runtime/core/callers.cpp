// What a launch computes does not depend on its caller: not on the floating-point environment, the size of the stack,
// or what other threads launch meanwhile. Run it with no disk cache.
#include <pthread.h>
#include <ucontext.h>
#include <xmmintrin.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <functional>
#include <thread>

#include "tests/runtime/core/expect.hpp"

namespace {

constexpr unsigned flush_to_zero = 0x8040;

bool all_have_bits(const kc::Array<const float>& values, std::uint32_t bits) {
  return std::ranges::all_of(values.host_span(), [&](float x) { return std::bit_cast<std::uint32_t>(x) == bits; });
}

/// Both results depend on the rounding, and the second is subnormal.
void compute_rounded(int count) {
  const kc::Array<float> one(count), tiny(count);
  one.fill(1);
  tiny.fill(1e-20F);
  const kc::Const<float> constant = 1e-20F;
  EXPECT(all_have_bits(kc::generate(count, [=](int i) { return one[i] / 3; }), 0x3EAAAAAB));
  EXPECT(all_have_bits(kc::generate(count, [=](int i) { return tiny[i] * tiny[i]; }), 0x116C2));
  EXPECT(all_have_bits(kc::generate(count, [=](int) { return constant * constant; }), 0x116C2));
}

/// It comes first, so that the workers are made, and the constants folded, in these modes.
void modes_do_not_reach_kernels() {
  const unsigned usual = _mm_getcsr();
  std::fesetround(FE_TOWARDZERO);
  _mm_setcsr(_mm_getcsr() | flush_to_zero);
  const unsigned unusual = _mm_getcsr();
  compute_rounded(200'000);
  EXPECT(_mm_getcsr() == unusual && std::fegetround() == FE_TOWARDZERO);
  std::fesetround(FE_TONEAREST);
  compute_rounded(200'000);
  EXPECT((_mm_getcsr() & flush_to_zero) == flush_to_zero);
  _mm_setcsr(usual);
  compute_rounded(200'000);
}

void kernels_neither_trap_nor_raise_flags() {
  constexpr int traps = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW;
  const kc::Array<float> zeros(67);
  const auto invert = [=](int i) { return 1 / zeros[i]; };
  std::feclearexcept(FE_ALL_EXCEPT);
  kc::Array<float> inverses;
  const kc::Graph graph([&] { inverses = kc::generate(zeros.size(), invert); });
  graph.replay();
  EXPECT(all_have_bits(inverses, 0x7F800000) && std::fetestexcept(FE_ALL_EXCEPT) == 0);

  feenableexcept(traps);
  graph.replay();
  EXPECT(all_have_bits(kc::generate(zeros.size(), invert), 0x7F800000));
  EXPECT(throws<kc::BoundsError>([&] { kc::generate(zeros.size() + 1, invert).to_vector(); }));
  EXPECT(fegetexcept() == traps && std::fetestexcept(FE_ALL_EXCEPT) == 0);
  fedisableexcept(traps);
}

void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  EXPECT(pthread_attr_setstacksize(&attributes, 32 << 10) == 0);
  pthread_t thread;
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  EXPECT(pthread_create(&thread, &attributes, start, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

/// The fibre's stack lies within the thread's, so its address does not show how small it is.
void a_fibre_keeps_within_its_stack() {
  constexpr int below = 64 << 10, size = 32 << 10;
  std::array<char, below + size> memory;
  memory.fill(1);
  ucontext_t caller, fibre;
  getcontext(&fibre);
  fibre.uc_stack = {.ss_sp = &memory[below], .ss_flags = 0, .ss_size = size};
  fibre.uc_link = &caller;
  makecontext(&fibre, [] { EXPECT(kc::sum(4, [](int i) { return i * i; }) == 14); }, 0);
  swapcontext(&caller, &fibre);
  EXPECT(std::count(memory.begin(), memory.begin() + below, 1) == below);
}

void a_small_stack_is_enough() {
  for (const kc::Const<int> factor : {2, 3}) {  // The second thread takes over what the runtime kept for the first.
    on_small_stack([=] {
      const kc::Array<int> values(100);
      const kc::Graph graph([&] { kc::parallel_for(100, [=](int i) { values[i] = i * factor; }); });
      graph.replay();
      EXPECT(kc::sum(100, [=](int i) { return values[i] * factor; }) == 4950 * factor * factor);
      EXPECT(throws<kc::BoundsError>([&] { update(values, 1, 1, {}, 1), kc::sync(); }));
    });
  }
}

void on_threads(const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  for (int id = 0; id < 4; ++id)
    threads.emplace_back([&, id] {
      for (int round = 0; round < 100; ++round) work(id);
      kc::sync();
    });
}

void launches_that_conflict_take_turns() {
  const kc::Array<int> values(20'000);
  const kc::Graph graph([&] { update(values, 1, 1); });
  on_threads([&](int id) {
    if (id == 0) graph.replay();
    if (id == 1) update(values, 1, 1, {.device = "interpreter"});
    if (id == 2) update(values.slice(values.size() - 1, -1, -1), 1, 1);
    if (id != 3) return;
    const auto seen = values.copy();
    EXPECT(all_are(seen, seen[0]));
  });
  EXPECT(all_are(values, 300));

  std::vector<int> memory(20'000);
  on_threads([&](int) { update(kc::wrap(std::span(memory)), 1, 1); });
  EXPECT(memory == std::vector<int>(memory.size(), 400));
}

/// A GPU copies whole buffers, so its launch must not meet the host's even on another part of one.
void parts_of_an_array_may_be_on_different_devices() {
  const kc::Array<int, 2> rows(4, 5000);
  on_threads([&](int id) { update(rows[id], 1, 1, {.device = id % 2 ? kc::Device("interpreter") : kc::Device()}); });
  EXPECT(all_are(rows.reshape(rows.size()), 100));
}

}  // namespace

int main() {
  modes_do_not_reach_kernels();
  kernels_neither_trap_nor_raise_flags();
  a_small_stack_is_enough();
  a_fibre_keeps_within_its_stack();
  launches_that_conflict_take_turns();
  parts_of_an_array_may_be_on_different_devices();
}
