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

LaunchAccesses::LaunchAccesses(std::size_t granules, int group_shift)
    : group_shift_(group_shift), first_(granules), second_(granules), within_(group_shift ? granules : 0) {}

// Whoever changes one witness looks at the other afterwards, so of two accesses at one time, one sees the other.
Access LaunchAccesses::add(std::size_t granule, Access access, std::uint32_t epoch) {
  Bits seen = 0;
  if (!first_[granule].compare_exchange_strong(seen, access.bits())) {
    do {
      if (races(Access(seen), access, group_shift_)) return Access(seen);
    } while (replaces(Access(seen), access) && !first_[granule].compare_exchange_strong(seen, access.bits()));

    Bits second = second_[granule].load();
    if (!second && !replaces(Access(seen), access) && adds_to(Access(seen), access, group_shift_) &&
        second_[granule].compare_exchange_strong(second, access.bits())) {
      if (const Access first(first_[granule].load()); races(first, access, group_shift_)) return first;
    }
    if (races(Access(second), access, group_shift_)) return Access(second);
    if (!same_party(Access(seen), access, group_shift_)) return {};
  }
  return group_shift_ ? add_within_group(within_[granule], access, epoch, group_shift_) : Access();
}

}  // namespace kc::runtime::checker
