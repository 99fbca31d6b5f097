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
      own_bits_(code_.bits_with(group_shift_)),
      own_mask_((Bits{1} << own_bits_) - 1),
      first_(granules_, code_.bits_with(thread_bits(launch)), is_dense(launch, granules_)),
      others_(granules_, std::max(1 + code_.bits_with(thread_bits(launch)), 2 + 2 * own_bits_),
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
                   [=, own = own_mask_](Bits thread) { return (code_of(thread) & own) << 2; });
      if (has_barriers_) trail.add(begin, begin + count);
    }
    done += count;
  }
  return done;
}

std::pair<Access, Access> LaunchAccesses::accesses_in(Bits pair, Access of_group) const {
  const Bits group = of_group.thread() >> group_shift_ << own_bits_;
  const auto decode = [&](Bits own) { return own ? code_.decode(group | own) : Access(); };
  return {decode(pair >> 2 & own_mask_), decode(pair >> 2 >> own_bits_)};
}

Access LaunchAccesses::add_among_others(std::size_t granule, Access first, Access access, Trail& trail) {
  const bool is_own = same_party(first, access, group_shift_);
  if (first.kind() == Use::Write) {  // Then no other party has come.
    if (!is_own) return first;
    return group_shift_ ? add_within_group(granule, others_.get(granule), access, trail) : Access();
  }
  const bool is_alike = access.kind() == first.kind();
  if (!is_own && !is_alike) return first;
  const Bits held = has_others_.load(std::memory_order_relaxed) ? others_.get(granule) : 0;
  if (held & shared) return is_alike ? Access() : code_.decode(held >> 1);
  if (!is_own) {
    if (held & mixed) return accesses_in(held, first).first;
    set_others(granule, code_.encode(access) << 1 | shared);
    return {};
  }
  if (held & mixed || (!is_alike && access.kind() != Use::Write))
    return add_to_mixed(granule, held, first, access, trail);
  if (!is_alike) first_.set(granule, code_.encode(access));
  return group_shift_ ? add_within_group(granule, held, access, trail) : Access();
}

Access LaunchAccesses::add_within_group(std::size_t granule, Bits held, Access access, Trail& trail) {
  if (!held) {
    add_first_since_barrier(granule, code_.encode(access), trail);
    return {};
  }
  auto [first, second] = accesses_in(held, access);
  if (const Access other = testify(first, second, access, 0)) return other;
  others_.set(granule, pair_of(code_.encode(first), code_.encode(second)));
  return {};
}

/// `access` is of the first group, which has both read and updated atomically, or has with it.
Access LaunchAccesses::add_to_mixed(std::size_t granule, Bits held, Access first, Access access, Trail& trail) {
  auto [recent, also_recent] = accesses_in(held, first);
  Access unlike = access;
  if (held & mixed) {
    unlike = std::exchange(recent, also_recent ? first : Access());
    if (also_recent.bits() == first.bits()) also_recent = {};
  }
  if (const Access other = testify(recent, also_recent, access, 0)) return other;
  if (recent.kind() != first.kind()) unlike = first;
  const Bits code = code_.encode(recent);
  first_.set(granule, code);
  set_others(granule, recent.kind() == Use::Write
                          ? pair_of(code, 0)
                          : pair_of(code_.encode(unlike), also_recent ? code_.encode(also_recent) : code) | mixed);
  if (has_barriers_) trail.add(granule);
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
    if (differences >> own_bits_ == 0 && !(seconds & (shared | mixed)) &&
        std::ranges::binary_search(groups, owner >> own_bits_))
      return others_.clear(begin, end), false;

    bool is_needed = false;
    for (std::size_t granule = begin; granule < end; ++granule) {
      const Bits held = others_.get(granule), lasting = held & mixed ? held & (pair_of(own_mask_, 0) | mixed) : 0;
      if (held == lasting || held & shared) continue;
      const Bits thread = code_.decode(first_.get(granule)).thread();
      if (std::ranges::binary_search(groups, thread >> group_shift_)) {
        others_.set(granule, lasting);
      } else if (!is_needed) {
        is_needed = std::ranges::binary_search(running, thread);
      }
    }
    return is_needed;
  });
}

}  // namespace kc::runtime::checker
