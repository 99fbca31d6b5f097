// What the sorts share.
#pragma once
#include <kernelc/scan.hpp>

namespace kc::detail {

/// Keys, and the values that move with them unless `V` is void.
template <class K, class V>
struct Records {
  static constexpr bool has_values = !std::is_void_v<V>;

  Array<K> keys;
  Array<std::conditional_t<has_values, V, char>> values{};

  Index size() const { return keys.size(); }

  /// As many new records, which are not initialised.
  Records spare() const {
    if constexpr (has_values) return {empty<K>(size()), empty<V>(size())};
    return {empty<K>(size())};
  }

  Records slice(Index first, Index end) const {
    return {keys.slice(first, end), has_values ? values.slice(first, end) : values};
  }

  void take(Index to, const Records& source, Index from) const {
    std::construct_at(&keys[to], source.keys[from]);
    if constexpr (has_values) std::construct_at(&values[to], source.values[from]);
  }
};

/// Calls `pass(to, from, step)` for each step below `steps`, and leaves what the last one wrote in `records`.
template <class K, class V, class Pass>
void run_passes(const Records<K, V>& records, int steps, const Pass& pass, const Options& options) {
  if (steps == 0) return;
  Records<K, V> from = records, to = records.spare();
  for (int step = 0; step < steps; ++step, std::swap(from, to)) pass(to, from, step);
  if (steps % 2 == 1) parallel_for(records.size(), [&](Index i) { records.take(i, from, i); }, options);
}

}  // namespace kc::detail
