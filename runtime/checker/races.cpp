#include "runtime/checker/races.hpp"

#include <algorithm>

namespace kc::runtime::checker {
namespace {

/// A party is a thread's number without its last `shift` bits.
bool same_party(Access a, Access b, int shift) { return a.thread() >> shift == b.thread() >> shift; }

bool races(Access earlier, Access access, int shift) {
  return earlier && !same_party(earlier, access, shift) &&
         (access.kind() == Use::Write || access.kind() != earlier.kind());
}

/// Gives the witness that races with `access`. If neither does, keeps the two that tell the most.
Access testify(Access& first, Access& second, Access access, int shift) {
  if (races(first, access, shift)) return first;
  if (races(second, access, shift)) return second;
  if (first.kind() == Use::Write) return {};
  if (!first || access.kind() == Use::Write) {
    first = access;
  } else if (!second && (first.kind() != access.kind() || !same_party(first, access, shift))) {
    second = access;
  }
  return {};
}

Access with_thread(Access access, Bits thread) {
  return access ? Access(access.kind(), access.site(), thread) : access;
}

int thread_bits(const WatchedLaunch& launch) {
  const int bits = static_cast<int>(std::bit_width(static_cast<Bits>(launch.launch.count - 1))) + launch.group_shift;
  return std::min(bits, static_cast<int>(std::bit_width(Access::no_thread)));
}

/// Whether most of the granules may well be used, by a loop if not one by one.
bool is_dense(const WatchedLaunch& launch, std::size_t granules) {
  return granules / 256 <= static_cast<std::size_t>(launch.launch.count) << launch.group_shift;
}

}  // namespace

Access BetweenBarriers::add_among_others(Access access) { return testify(first_, second_, access, 0); }

LaunchAccesses::LaunchAccesses(const WatchedLaunch& launch, std::size_t span)
    : granules_(launch.spans[span].is_written ? launch.spans[span].granules() : 0),
      group_shift_(launch.group_shift),
      has_barriers_(std::ranges::any_of(
          launch.code.sites,
          [](const ProbedProgram::Site& site) { return site.node && site.node->op == ir::Op::Barrier; })),
      code_(launch, span),
      own_mask_((Bits{1} << code_.bits_with(group_shift_)) - 1),
      first_(granules_, code_.bits_with(thread_bits(launch)), is_dense(launch, granules_)),
      mixed_(granules_, code_.bits_with(group_shift_), false),
      others_(granules_, 1 + std::max(code_.bits_with(thread_bits(launch)), 2 * code_.bits_with(group_shift_)),
              group_shift_ && is_dense(launch, granules_)),
      has_others_(group_shift_ != 0) {}

void LaunchAccesses::take_turn(Turn& turn, std::size_t granule) {
  if (granule / stretch == turn.stretch) return;
  turn = {};
  turn = {std::unique_lock(locks_[granule / stretch % locks_.size()]), granule / stretch};
}

std::size_t LaunchAccesses::add_first_uses(Turn& turn, std::size_t granule, Access access,
                                           std::span<const Bits> threads, Trail& trail) {
  const auto code_of = [site = code_.encode(access), shift = code_.site_bits()](Bits thread) {
    return thread << shift | site;
  };
  std::size_t done = 0;
  while (done < threads.size()) {
    const std::size_t begin = granule + done, count = std::min(threads.size() - done, stretch - begin % stretch);
    take_turn(turn, begin);
    if (!first_.is_clear(begin, begin + count)) break;
    first_.fill(begin, threads.subspan(done, count), code_of);
    if (group_shift_) {
      others_.fill(begin, threads.subspan(done, count),
                   [=, own = own_mask_](Bits thread) { return (code_of(thread) & own) << 1; });
      if (has_barriers_) trail.add(begin, begin + count);
    }
    done += count;
  }
  return done;
}

Access LaunchAccesses::mixed_witness(std::size_t granule, Access first) const {
  if (!has_mixed_.load(std::memory_order_relaxed)) return {};
  const Access own = code_.decode(mixed_.get(granule));
  return with_thread(own, (first.thread() >> group_shift_ << group_shift_) + own.thread());
}

Access LaunchAccesses::add_among_others(std::size_t granule, Access old_first, Access access, Trail& trail) {
  if (old_first.kind() == Use::Write) {  // Then no other party has come.
    if (!same_party(old_first, access, group_shift_)) return old_first;
    return group_shift_ ? add_within_group(granule, others_.get(granule) >> 1, access, trail) : Access();
  }
  const Bits held = has_others_.load(std::memory_order_relaxed) ? others_.get(granule) : 0;
  const bool is_shared = held & 1;
  if (is_shared && access.kind() == old_first.kind()) return {};
  const Access old_second = is_shared ? code_.decode(held >> 1) : mixed_witness(granule, old_first);
  Access first = old_first, second = old_second;
  if (const Access other = testify(first, second, access, group_shift_)) return other;
  if (first.bits() != old_first.bits()) first_.set(granule, code_.encode(first));

  const bool is_own = same_party(first, access, group_shift_);
  if (second && !old_second) {
    is_own ? mixed_.set(granule, code_.encode(second) & own_mask_)
           : others_.set(granule, code_.encode(second) << 1 | 1);
    (is_own ? has_mixed_ : has_others_).store(true, std::memory_order_relaxed);
  }
  return group_shift_ && is_own && !is_shared ? add_within_group(granule, held >> 1, access, trail) : Access();
}

Access LaunchAccesses::add_within_group(std::size_t granule, Bits held, Access access, Trail& trail) {
  if (!held) {
    add_first_since_barrier(granule, code_.encode(access), trail);
    return {};
  }
  const int bits = code_.bits_with(group_shift_);
  const Bits group = access.thread() >> group_shift_ << group_shift_;
  Access first = code_.decode(held & own_mask_), second = code_.decode(held >> bits);
  if (const Access other = testify(first, second, with_thread(access, access.thread() - group), 0))
    return with_thread(other, group + other.thread());
  others_.set(granule, (code_.encode(second) << bits | code_.encode(first)) << 1);
  return {};
}

void LaunchAccesses::pass_barrier(std::span<const Bits> groups, std::span<const Bits> running, Trail& trail) {
  static_assert(stretch % Trail::piece_size == 0);
  Turn turn;
  trail.keep([&](std::size_t begin) {
    take_turn(turn, begin);
    const std::size_t end = std::min(begin + Trail::piece_size, granules_);
    // Mostly one group has used the whole piece, and no other any of it.
    const Bits owner = first_.get(begin);
    Bits differences = 0, seconds = 0;
    for (std::size_t granule = begin; granule < end; ++granule)
      differences |= first_.get(granule) ^ owner, seconds |= others_.get(granule);
    const int shift = code_.bits_with(group_shift_);
    if (differences >> shift == 0 && !(seconds & 1) && std::ranges::binary_search(groups, owner >> shift))
      return others_.clear(begin, end), false;

    bool is_needed = false;
    for (std::size_t granule = begin; granule < end; ++granule) {
      if (const Bits held = others_.get(granule); !held || held & 1) continue;
      const Bits thread = code_.decode(first_.get(granule)).thread();
      if (std::ranges::binary_search(groups, thread >> group_shift_)) {
        others_.set(granule, 0);
      } else if (!is_needed) {
        is_needed = std::ranges::binary_search(running, thread);
      }
    }
    return is_needed;
  });
}

}  // namespace kc::runtime::checker
