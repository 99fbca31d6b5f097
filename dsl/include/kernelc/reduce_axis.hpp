// Reductions along one axis. The order of combining depends only on the shape and the device.
#pragma once
#include <kernelc/detail/tiles.hpp>

namespace kc {
namespace detail {

/// `f` at these indices of the domain, but with `k` in place of the one on `Axis`.
template <int Axis, class Domain, class F, class... I>
decltype(auto) call_along(const Domain& domain, F& f, Index k, I... index) {
  return [&]<int... Each>(std::integer_sequence<int, Each...>) -> decltype(auto) {
    return f((domain.begin(Each) + (Each == Axis ? k : index))...);
  }(Axes<sizeof...(I)>());
}

template <class T, class Combine>
void combine_into(T& total, Combine& combine, const std::type_identity_t<T>& value) {
  std::construct_at(&total, static_cast<T>(combine(total, value)));
}

/// Of `Count` values, a power of two, from `values[First]` on.
template <int Count, int First = 0, class Combine, class Values>
auto combine_tree(Combine& combine, const Values& values) {
  if constexpr (Count == 1) {
    return values[First];
  } else {
    auto total = combine_tree<Count / 2, First>(combine, values);
    combine_into(total, combine, combine_tree<Count / 2, First + Count / 2>(combine, values));
    return total;
  }
}

/// Shortens the axis to `shares` totals. Each combines evenly spaced values, so neighbours read neighbours whichever
/// axis it is.
template <int Axis, class T, class Domain, class Combine, class F>
Array<T, Domain::rank> reduce_to_shares(const Domain& domain, Index shares, const T& identity, Combine& combine, F& f,
                                        const Options& options) {
  auto shape = domain.shape();
  const Index steps = shape[Axis] / shares, rest = shape[Axis] % shares;
  const Const<bool> has_rest = rest > 0, is_whole = shares == 1;
  const Const<Index> known_steps =
      is_whole && Axis == Domain::rank - 1 && steps <= 16 ? steps : 0;  // A short row unrolls.
  shape[Axis] = shares;
  const auto share = [&](std::integral auto... index) {
    const Index own = std::array{index...}[Axis];
    T total = identity;
    const auto add = [&](Index step) {
      combine_into(total, combine, call_along<Axis>(domain, f, is_whole ? step : own + step * shares, index...));
    };
    for (Index step = 0; step < (known_steps > 0 ? Index{known_steps} : steps); ++step) add(step);
    if (has_rest && own < rest) add(steps);
    return total;
  };
  return generate(shape, share, options);
}

/// For a long last axis on a CPU. A group reads a run of a row from start to end, and leaves one total. Its threads are
/// the lanes of a vector, and each keeps four totals, so that no addition waits for the one before.
template <class T, class Domain, class Combine, class F>
Array<T, Domain::rank> reduce_runs_in_lanes(const Domain& domain, const T& identity, Combine& combine, F& f,
                                            const Options& options) {
  constexpr int rank = Domain::rank, last = rank - 1, lanes = 16, ways = 4, width = lanes * ways;
  auto shape = domain.shape();
  const Index runs = divide_up(shape[last], 256 * width), steps = shape[last] / (runs * width),
              rest = shape[last] % (runs * width);
  const Const<bool> has_rest = rest > 0;
  shape[last] = runs;
  const Array<T, rank> totals = empty<T>(shape);
  const auto reduce_run = [&]<int... Each>(const Thread<rank>& t, std::integer_sequence<int, Each...>) {
    const Index run = t.group(last), lane = t.local(last);
    std::array<T, ways> own{identity, identity, identity, identity};
    const auto add = [&](int way, Index first) {
      combine_into(own[way], combine, call_along<last>(domain, f, first + way * lanes + lane, t.group(Each)...));
    };
    for (Index step = 0; step < steps; ++step) unroll<ways>([&](int way) { add(way, (run * steps + step) * width); });
    unroll<ways>([&](int way) {
      if (has_rest && run * width + way * lanes + lane < rest) add(way, (runs * steps + run) * width);
    });
    const auto of_lanes = t.template shared<T>(lanes);
    overwrite(of_lanes[lane], combine_tree<ways>(combine, own));
    t.sync();
    if (lane == 0) overwrite(totals(t.group(Each)...), combine_tree<lanes>(combine, of_lanes));
  };
  Shape<rank> group{};
  group.fill(1);
  group[last] = lanes;
  parallel_groups(shape, group, [&](Thread<rank> t) { reduce_run(t, Axes<rank>()); }, options);
  return totals;
}

/// For an earlier axis on a CPU. A thread goes down a block of rows, a few at a time, and combines them into a strip of
/// totals that stays in the cache.
template <int Axis, class T, class Domain, class Combine, class F>
Array<T, Domain::rank> reduce_blocks_of_rows(const Domain& domain, const T& identity, Combine& combine, F& f,
                                             const Options& options) {
  constexpr int rank = Domain::rank, last = rank - 1;
  constexpr Index strip = 2048, at_once = 4;
  auto shape = domain.shape();
  const Index length = shape[Axis], width = shape[last], block = std::clamp<Index>(length / 64, 8, 32) * at_once;
  shape[Axis] = divide_up(length, block);
  const Array<T, rank> totals = empty<T>(shape);
  shape[last] = divide_up(width, strip);
  const auto reduce_block = [&]<int... Each>(const Thread<rank>& t, std::integer_sequence<int, Each...>) {
    const Index left = t.group(last) * strip, right = std::min(left + strip, width),
                end = std::min((t.group(Axis) + 1) * block, length);
    const auto add_rows = [&](Index first, Index count) {
      for (Index j = left; j < right; ++j) {
        T total = totals((Each == last ? j : t.group(Each))...);
        for (Index k = 0; k < count; ++k)
          combine_into(total, combine, call_along<Axis>(domain, f, first + k, (Each == last ? j : t.group(Each))...));
        overwrite(totals((Each == last ? j : t.group(Each))...), total);
      }
    };
    for (Index j = left; j < right; ++j) overwrite(totals((Each == last ? j : t.group(Each))...), identity);
    Index row = t.group(Axis) * block;
    for (; row + at_once <= end; row += at_once) add_rows(row, at_once);
    for (; row < end; ++row) add_rows(row, 1);
  };
  Shape<rank> one_thread{};
  one_thread.fill(1);
  parallel_groups(shape, one_thread, [&](Thread<rank> t) { reduce_block(t, Axes<rank>()); }, options);
  return totals;
}

/// For the last axis on a GPU. Each row has up to a warp of threads, which then combine their totals by shuffles.
template <class T, class Domain, class Combine, class F>
Array<T, Domain::rank> reduce_rows_by_warps(const Domain& domain, const T& identity, Combine& combine, F& f,
                                            const Options& options) {
  constexpr int rank = Domain::rank, last = rank - 1, before = std::max(last - 1, 0);
  auto shape = domain.shape();
  const Index length = std::exchange(shape[last], 1);
  const Array<T, rank> totals = empty<T>(shape);
  Shape<rank> group{};
  group.fill(1);
  group[last] =
      static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp<Index>(length, 1, warp_threads))));
  if (rank > 1) group[before] = 128 / group[last];
  shape[before] = divide_up(shape[before], group[before]);
  const auto reduce_row = [&]<int... Each>(const Thread<rank>& t, std::integer_sequence<int, Each...>) {
    const bool has_row = rank == 1 || t.global(before) < totals.extent(before);
    T total = identity;
    for (Index k = t.local(last); has_row && k < length; k += t.extent(last))
      combine_into(total, combine, call_along<last>(domain, f, k, t.global(Each)...));
    for (Index distance = t.extent(last) / 2; distance > 0; distance /= 2)
      combine_into(total, combine, t.warp().shuffle(total, t.warp().lane() ^ distance));
    if (has_row && t.local(last) == 0) overwrite(totals(t.global(Each)...), total);
  };
  parallel_groups(shape, group, [&](Thread<rank> t) { reduce_row(t, Axes<rank>()); }, options);
  return totals;
}

/// One pass, which leaves the axis much shorter, or with one total.
template <int Axis, class T, class Domain, class Combine, class F>
Array<T, Domain::rank> shorten_axis(const Domain& domain, const T& identity, Combine& combine, F& f,
                                    const Options& options) {
  constexpr Index steps = 16;  // A CPU prefetches about so many streams.
  const Index length = domain.shape()[Axis];
  Index shares = std::max<Index>(length / steps, 1);
  if constexpr (Axis == Domain::rank - 1) {
    if constexpr (sizeof(T) <= largest_total_in_registers) {
      if (is_gpu(options) && length <= 64 * warp_threads)
        return reduce_rows_by_warps(domain, identity, combine, f, options);
      if (!is_gpu(options) && length > 256) return reduce_runs_in_lanes(domain, identity, combine, f, options);
    }
    shares = length <= 256 ? 1 : divide_up(length, 4 * steps * steps) * steps;  // They fill whole vectors.
  } else if (!is_gpu(options) && length >= 2 * steps && domain.shape().back() >= 64) {
    return reduce_blocks_of_rows<Axis>(domain, identity, combine, f, options);
  }
  return reduce_to_shares<Axis>(domain, shares, identity, combine, f, options);
}

template <int Axis, class T, int Rank, class Combine>
auto finish_axis(Array<T, Rank> totals, const T& identity, Combine& combine, const Options& options) {
  while (totals.extent(Axis) > 1) {
    const auto element = [from = totals](std::integral auto... index) -> T { return from(index...); };
    totals = shorten_axis<Axis>(as_domain(totals.shape()), identity, combine, element, options);
  }
  if constexpr (Rank == 1) {
    return totals;
  } else {
    return [&]<int... Kept>(std::integer_sequence<int, Kept...>) {
      return totals.reshape(totals.extent(Kept < Axis ? Kept : Kept + 1)...);
    }(Axes<Rank - 1>());
  }
}

}  // namespace detail

/// A new array without that axis, along which it combines `f(i...)`. For a shape of rank 1 it has one element. The host
/// does not wait. `combine` and `identity` are as for the reduction of a whole shape.
template <int Axis, detail::ShapeLike S, class T, class Combine, class F>
[[nodiscard]] KC_HOST_ONLY auto reduce(const S& shape, T identity, Combine&& combine, F&& f,
                                       const Options& options = {}) {
  constexpr int rank = detail::rank_of<S>;
  if constexpr (Axis < 0 || Axis >= rank) {
    static_assert(Axis >= 0 && Axis < rank, "the shape has no such axis [kc-launch-shape]");
    return Array<T, std::max(rank - 1, 1)>();
  } else if constexpr (!detail::can_reduce<F, S, T>()) {
    return Array<T, std::max(rank - 1, 1)>();
  } else {
    return detail::finish_axis<Axis>(
        detail::shorten_axis<Axis>(detail::as_domain(shape), identity, combine, f, options), identity, combine,
        options);
  }
}

/// The same for `+`, in the type that the sum of a whole shape has.
template <int Axis, detail::ShapeLike S, class F>
[[nodiscard]] KC_HOST_ONLY auto sum(const S& shape, F&& f, const Options& options = {}) {
  if constexpr (detail::can_sum<F, S>()) {
    return kc::reduce<Axis>(shape, detail::SumOf<detail::ValueOf<F, S>>{}, std::plus<>(), f, options);
  } else {
    return Array<int, std::max(detail::rank_of<S> - 1, 1)>();
  }
}

// The same two, for a shape in braces. A first template argument that is the rank selects the whole shape's reduction.

template <int Axis, std::size_t Rank, class T, class Combine, class F>
  requires(Axis != Rank)
[[nodiscard]] KC_HOST_ONLY auto reduce(const detail::Extents<Rank>& shape, T identity, Combine&& combine, F&& f,
                                       const Options& options = {}) {
  return kc::reduce<Axis>(detail::as_shape(shape), identity, combine, f, options);
}

template <int Axis, std::size_t Rank, class F>
  requires(Axis != Rank)
[[nodiscard]] KC_HOST_ONLY auto sum(const detail::Extents<Rank>& shape, F&& f, const Options& options = {}) {
  return kc::sum<Axis>(detail::as_shape(shape), f, options);
}

}  // namespace kc
