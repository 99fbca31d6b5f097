#include "compiler/autodiff/conflicts.hpp"

#include <cmath>

namespace kc::autodiff {
namespace {

using namespace ir;
using Cluster = std::vector<const Footprint*>;

constexpr std::int64_t longest_shift = 8;

/// Accesses in different clusters have no byte in common.
std::vector<Cluster> clusters_of(Footprints accesses) {
  Cluster sorted;
  for (const Footprint& access : accesses) sorted.push_back(&access);
  std::ranges::sort(sorted, {},
                    [](const Footprint* access) { return std::pair(access->bytes.low, access->access->id); });
  std::vector<Cluster> clusters;
  std::int64_t high = INT64_MIN;
  for (const Footprint* access : sorted) {
    if (access->bytes.low > high) clusters.emplace_back();
    clusters.back().push_back(access);
    high = std::max(high, access->bytes.high);
  }
  return clusters;
}

/// Whether an offset tells the thread, and with `by_trip` also the trip of each loop. Like a digit, each of those must
/// step past all that the smaller steps reach.
bool tells_apart(const Cluster& cluster, bool by_trip) {
  struct Digit {
    std::int64_t step;
    bool must_tell;
    std::int64_t last;
    auto operator<=>(const Digit&) const = default;
  };
  const Footprint& first = *cluster[0];
  std::vector<Digit> digits;
  std::array<Interval, Footprint::axes> indices = first.indices;
  Interval constants{first.constant, first.constant};
  std::int64_t spacing = 0;
  __int128 reach = 0;
  for (const Footprint* access : cluster) {
    if (access->steps != first.steps || (by_trip && access->terms != first.terms)) return false;
    std::ranges::transform(indices, access->indices, indices.begin(), hull);
    constants = hull(constants, {access->constant, access->constant});
    spacing = std::gcd(spacing, access->constant - first.constant);
    reach = std::max<__int128>(reach, size_of(access->access->accessed_type()));
    std::map<std::int64_t, std::int64_t> lasts;
    for (const Footprint::Term& term : access->terms) {
      if (by_trip && (!term.loop || lasts.contains(term.step))) return false;
      lasts[term.step] += term.last;
    }
    if (by_trip && lasts.size() != access->loops) return false;
    for (const auto [step, last] : lasts) {
      const auto known = std::ranges::find(digits, step, &Digit::step);
      Digit& digit = known == digits.end() ? digits.emplace_back(Digit{step, by_trip, 0}) : *known;
      digit.last = std::max(digit.last, last);
    }
  }
  if (spacing != 0) {
    const auto same = by_trip ? digits.end() : std::ranges::find(digits, spacing, &Digit::step);
    (same == digits.end() ? digits.emplace_back(Digit{spacing, false, 0}) : *same).last +=
        (constants.high - constants.low) / spacing;
  }
  for (std::size_t axis = 0; axis < Footprint::axes; ++axis)
    digits.push_back({std::abs(first.steps[axis]), true, indices[axis].high - indices[axis].low});
  std::erase_if(digits, [](const Digit& digit) { return digit.last == 0; });
  std::ranges::sort(digits);
  bool is_telling = false;
  for (const Digit& digit : digits) {
    is_telling |= digit.must_tell;
    if (is_telling && digit.step < reach) return false;
    reach += static_cast<__int128>(digit.step) * digit.last;
  }
  return true;
}

bool exclude_each_other(const Footprint& a, const Footprint& b) {
  return a.loops == 0 && std::ranges::any_of(a.path, [&](const auto& turn) {
           return std::ranges::count(b.path, std::pair(turn.first, !turn.second)) > 0;
         });
}

/// The shift that takes `access` closest to `model`, from the axis with the longest step on.
std::optional<Shift> shift_between(const Footprint& model, const Footprint& access) {
  std::array<int, max_launch_rank> order{0, 1, 2, 3};
  std::ranges::sort(order, std::greater(), [&](int axis) { return std::abs(model.steps[axis]); });
  Shift shift{};
  std::int64_t rest = access.constant - model.constant;
  for (const int axis : order) {
    if (model.steps[axis] == 0) break;
    const std::int64_t steps = std::llround(static_cast<double>(rest) / static_cast<double>(model.steps[axis]));
    if (std::abs(steps) > longest_shift) return std::nullopt;
    rest -= (shift[axis] = static_cast<int>(steps)) * model.steps[axis];
  }
  return shift;
}

}  // namespace

bool threads_meet(Footprints accesses) {
  return !std::ranges::all_of(clusters_of(accesses),
                              [](const Cluster& cluster) { return tells_apart(cluster, false); });
}

bool is_stored_once(Footprints accesses) {
  for (const Cluster& cluster : clusters_of(accesses)) {
    const auto has_only = [&](Op op) {
      return std::ranges::all_of(cluster, [&](const Footprint* each) { return each->access->op == op; });
    };
    if (has_only(Op::Load) || has_only(Op::AtomicAdd)) continue;
    if (!tells_apart(cluster, true)) return false;
    for (const Footprint* store : cluster) {
      if (!store->access->is_load_or_store()) return false;
      for (const Footprint* later : cluster) {
        if (store->access->op != Op::Store || later->access->id <= store->access->id ||
            exclude_each_other(*store, *later))
          continue;
        const auto bytes_of = [](const Footprint* each) {
          return Interval{each->constant, each->constant + size_of(each->access->accessed_type()) - 1};
        };
        if (bytes_of(store).overlaps(bytes_of(later))) return false;
      }
    }
  }
  return true;
}

std::int64_t count_stored(Footprints accesses) {
  std::int64_t total = 0;
  for (const Footprint& print : accesses) {
    if (print.access->op != Op::Store || !print.path.empty() || print.loops > 0) continue;
    std::int64_t bytes = size_of(print.access->accessed_type());
    for (const Interval& indices : print.indices) bytes *= indices.high - indices.low + 1;
    total += bytes;
  }
  return total;
}

std::optional<std::map<unsigned, Shift>> find_shifts(Footprints accesses) {
  std::map<unsigned, Shift> shifts;
  for (const Cluster& cluster : clusters_of(accesses)) {
    const bool stays = tells_apart(cluster, false);
    std::vector<Footprint> moved;
    for (const Footprint* access : cluster) {
      const std::optional<Shift> shift = stays ? Shift{} : shift_between(*cluster[0], *access);
      if (!shift) return std::nullopt;
      shifts[access->access->id] = *shift;
      Footprint& copy = moved.emplace_back(*access);
      for (int axis = 0; axis < max_launch_rank; ++axis) {
        copy.constant -= (*shift)[axis] * copy.steps[axis];
        copy.indices[axis] = {copy.indices[axis].low + (*shift)[axis], copy.indices[axis].high + (*shift)[axis]};
      }
    }
    if (threads_meet(moved)) return std::nullopt;
  }
  return shifts;
}

}  // namespace kc::autodiff
