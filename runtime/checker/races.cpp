#include "runtime/checker/races.hpp"

namespace kc::runtime::checker {
namespace {

/// A party is a thread's number without its last `shift` bits.
bool same_party(Access a, Access b, int shift) { return a.thread() >> shift == b.thread() >> shift; }

bool races(Access earlier, Access access, int shift) {
  return earlier && !same_party(earlier, access, shift) &&
         (access.kind() == Use::Write || access.kind() != earlier.kind());
}

/// Whether `access`, which does not race with the first witness, takes its place.
bool replaces(Access first, Access access) {
  return !first || (access.kind() == Use::Write && first.kind() != Use::Write);
}

/// Whether it could race with something that the first witness would not.
bool adds_to(Access first, Access access, int shift) {
  return first.kind() != Use::Write && (first.kind() != access.kind() || !same_party(first, access, shift));
}

}  // namespace

Access BetweenBarriers::add(Access access, std::uint32_t epoch) {
  if (std::exchange(epoch_, epoch) != epoch) first_ = second_ = 0;
  const Access first(first_), second(second_);
  if (races(first, access, 0)) return first;
  if (races(second, access, 0)) return second;
  if (replaces(first, access)) {
    first_ = static_cast<std::uint32_t>(access.bits());
  } else if (!second && adds_to(first, access, 0)) {
    second_ = static_cast<std::uint32_t>(access.bits());
  }
  return {};
}

Access add_within_group(BetweenBarriers& granule, Access access, std::uint32_t epoch, int group_shift) {
  const Bits group = access.thread() >> group_shift << group_shift;
  const Access other = granule.add({access.kind(), access.site(), access.thread() - group}, epoch);
  return other ? Access(other.kind(), other.site(), group + other.thread()) : other;
}

LaunchAccesses::LaunchAccesses(std::size_t granules, int group_shift, bool is_dense)
    : group_shift_(group_shift),
      first_(granules, is_dense),
      second_(granules),
      within_(group_shift ? granules : 0, is_dense) {}

Access LaunchAccesses::add_among_others(std::size_t granule, Access access, std::uint32_t epoch) {
  const Access first = first_[granule];
  const Access second = has_seconds_.load(std::memory_order_relaxed) ? second_[granule] : Access();
  if (races(first, access, group_shift_)) return first;
  if (races(second, access, group_shift_)) return second;
  if (replaces(first, access)) {
    first_[granule] = access;
  } else if (!second && adds_to(first, access, group_shift_)) {
    second_[granule] = access;
    has_seconds_.store(true, std::memory_order_relaxed);
  }
  if (first && !same_party(first, access, group_shift_)) return {};
  return group_shift_ ? add_within_group(within_[granule], access, epoch, group_shift_) : Access();
}

}  // namespace kc::runtime::checker
