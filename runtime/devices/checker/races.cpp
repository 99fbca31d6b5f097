#include "runtime/devices/checker/races.hpp"

#include <algorithm>
#include <map>

#include "runtime/devices/checker/findings.hpp"

namespace kc::runtime::checker {
namespace {

/// A party is a thread's number without its last `shift` bits.
bool same_party(Access a, Access b, int shift) { return a.thread() >> shift == b.thread() >> shift; }

bool races(Access earlier, Access access, int shift) {
  return earlier && !same_party(earlier, access, shift) &&
         (access.kind() == AccessKind::Write || access.kind() != earlier.kind());
}

/// Gives the witness that races with `access`. If neither does, keeps the two that tell the most.
[[gnu::always_inline]] inline Access testify(Access& first, Access& second, Access access, int shift) {
  if (races(first, access, shift)) return first;
  if (races(second, access, shift)) return second;
  if (first.kind() == AccessKind::Write) return {};
  if (!first || access.kind() == AccessKind::Write) {
    first = access;
  } else if (!second && (first.kind() != access.kind() || !same_party(first, access, shift))) {
    second = access;
  }
  return {};
}

bool has(const WatchedLaunch& launch, ir::Op op) {
  return std::ranges::any_of(launch.code.sites,
                             [&](const ProbedProgram::ProbeSite& site) { return site.node && site.node->op == op; });
}

int thread_bits(const WatchedLaunch& launch) {
  const int bits = static_cast<int>(std::bit_width(static_cast<Bits>(launch.launch.count - 1))) + launch.group_shift;
  return std::min(bits, static_cast<int>(std::bit_width(no_thread)));
}

/// Whether most of the granules may well be used, by a loop if not one by one.
bool is_dense(const WatchedLaunch& launch, std::size_t granules) {
  return granules / 256 <= static_cast<std::size_t>(launch.launch.count) << launch.group_shift;
}

}  // namespace

AccessCode::AccessCode(const WatchedLaunch& launch, std::size_t span) : ranks_(launch.code.sites.size()) {
  std::map<std::pair<int, AccessKind>, std::uint32_t> by_line;
  for (int site = 1; site < std::ssize(ranks_); ++site) {
    const ir::Node& node = *launch.code.sites[site].node;
    if (!node.accesses_memory() || node.operand(0)->kind() == ir::Kind::Object) continue;
    if (const WatchedLaunch::View* view = launch.argument_of(node); view && view->span != span) continue;
    const Access access(use_of(node.op), site, 0);
    const auto [rank, is_new] =
        by_line.try_emplace({launch.code.sites[site].line, access.kind()}, static_cast<std::uint32_t>(sites_.size()));
    ranks_[access.site()] = rank->second;
    if (is_new) sites_.push_back(access);
  }
  site_bits_ = std::max(1, static_cast<int>(std::bit_width(sites_.size() - 1)));
  site_mask_ = (Bits{1} << site_bits_) - 1;
}

Access BetweenBarriers::add_among_others(Access access, int shift) { return testify(first_, second_, access, shift); }

LaunchAccesses::LaunchAccesses(const WatchedLaunch& launch, std::size_t span)
    : span_(launch.spans[span]),
      granules_(span_.is_written ? span_.granules() : 0),
      group_shift_(launch.group_shift),
      has_barriers_(has(launch, ir::Op::Barrier) || has(launch, ir::Op::WarpBarrier)),
      code_(launch, span),
      own_bits_(code_.bits_with(group_shift_)),
      own_mask_((Bits{1} << own_bits_) - 1),
      locks_(StripeLock::locks_for(granules_)),
      first_(granules_, code_.bits_with(thread_bits(launch)), is_dense(launch, granules_)),
      others_(granules_, std::max(1 + code_.bits_with(thread_bits(launch)), 2 + 2 * own_bits_),
              is_dense(launch, granules_)),
      has_others_(group_shift_ != 0) {}

void LaunchAccesses::set_others(std::size_t granule, Bits entry) {
  others_.set(granule, entry);
  if (!has_others_.load(std::memory_order_relaxed)) has_others_.store(true, std::memory_order_relaxed);
}

/// The first group has both read and updated atomically, or has with this access.
Bits LaunchAccesses::add_to_mixed(std::size_t granule, Bits code, DirtyList& dirty) {
  const Bits first_code = first_.get(granule), held = others_.get(granule), group = first_code & ~own_mask_;
  if ((code & ~own_mask_) != group) return group | low_of(held);
  const auto decode = [&](Bits own) { return own ? code_.decode(group | own) : Access(); };
  const Access first = code_.decode(first_code), access = code_.decode(code);
  Access recent = decode(low_of(held)), also_recent = decode(high_of(held)), unlike = access;
  if (held & mixed) {
    unlike = std::exchange(recent, also_recent ? first : Access());
    if (also_recent.bits() == first.bits()) also_recent = {};
  }
  if (const Access other = testify(recent, also_recent, access, 0)) return code_.encode(other);
  if (recent.kind() != first.kind()) unlike = first;
  first_.set(granule, code_.encode(recent));
  set_others(granule, recent.kind() == AccessKind::Write
                          ? pair_of(code, 0)
                          : pair_of(code_.encode(unlike), code_.encode(also_recent ? also_recent : recent)) | mixed);
  if (has_barriers_) dirty.add(granule);
  return 0;
}

[[gnu::always_inline]] inline Bits LaunchAccesses::add_within_group(PackedTable::TableEntry entry, Bits held, Bits code,
                                                                    AccessKind use) {
  // A code stands in for the thread, so that none has to be decoded.
  const auto witness = [&](Bits own) { return Access(code_.kind_of(own), 0, own); };
  Access first = witness(low_of(held)), second = witness(high_of(held));
  if (const Access other = testify(first, second, {use, 0, code & own_mask_}, code_.site_bits()))
    return (code & ~own_mask_) | other.thread();
  entry.change(held, pair_of(first.thread(), second.thread()));
  return 0;
}

template <bool in_groups>
[[gnu::always_inline]] inline Bits LaunchAccesses::add_one(std::size_t granule, Bits code, AccessKind use,
                                                           DirtyList& dirty) {
  const PackedTable::TableEntry entry = first_[granule];
  const Bits first = entry.get();
  Bits held = 0;
  if (!first) {
    entry.change(0, code);
  } else {
    const AccessKind kind = code_.kind_of(first);
    const bool is_own = (first ^ code) >> own_bits_ == 0;
    if (!is_own && (kind != use || use == AccessKind::Write)) return first;
    if (!in_groups && is_own && (kind == use || kind == AccessKind::Write)) return 0;
    if (in_groups || has_others_.load(std::memory_order_relaxed)) held = others_.get(granule);
    if (held & shared) return kind == use ? 0 : held >> 1;
    if (held & mixed || (kind != use && kind != AccessKind::Write && use != AccessKind::Write))
      return add_to_mixed(granule, code, dirty);
    if (!is_own) {
      set_others(granule, code << 1 | shared);
      return 0;
    }
    if (use == AccessKind::Write && kind != use) entry.change(first, code);
  }
  if (!in_groups) return 0;
  if (held) return add_within_group(others_[granule], held, code, use);
  others_[granule].change(0, pair_of(code, 0));
  if (has_barriers_) dirty.add(granule);
  return 0;
}

/// Adds the granule that lies `part` bytes into each touch.
template <bool in_groups>
std::optional<LaunchAccesses::Race> LaunchAccesses::add_each(Bits site, const AccessBatch& batch, std::size_t from,
                                                             Bits part, DirtyList& dirty) {
  const int granule_shift = span_.granule, site_bits = code_.site_bits();
  const Bits skew = batch.object + part - (span_.begin >> granule_shift << granule_shift);
  const std::span offsets = batch.offsets, threads = batch.threads;
  const AccessKind use = code_.kind_of(site);
  StripeLock lock(locks_);
  for (std::size_t i = from; i < offsets.size(); ++i) {
    const std::size_t granule = (offsets[i] + skew) >> granule_shift;
    lock.move_to(granule);
    if (const Bits other = add_one<in_groups>(granule, threads[i] << site_bits | site, use, dirty))
      return Race{i, code_.decode(other)};
  }
  return std::nullopt;
}

/// The common case, and much faster: each thread accesses the granule after the last one's, and none has been used.
/// Gives how many of them were so, and were added.
std::size_t LaunchAccesses::add_first_uses(std::size_t granule, Bits site, std::span<const Bits> threads,
                                           DirtyList& dirty) {
  const auto code_of = [site, shift = code_.site_bits()](Bits thread) { return thread << shift | site; };
  StripeLock lock(locks_);
  std::size_t done = 0;
  while (done < threads.size()) {
    const std::size_t begin = granule + done;
    const std::size_t count = std::min(threads.size() - done, StripeLock::stripe - begin % StripeLock::stripe);
    lock.move_to(begin);
    if (!first_.is_clear(begin, begin + count)) break;
    first_.fill(begin, threads.subspan(done, count), code_of);
    if (group_shift_) {
      others_.fill(begin, threads.subspan(done, count),
                   [=, own = own_mask_](Bits thread) { return (code_of(thread) & own) << 2; });
      if (has_barriers_) dirty.add(begin, begin + count);
    }
    done += count;
  }
  return done;
}

std::optional<LaunchAccesses::Race> LaunchAccesses::add(Access site, const AccessBatch& batch, DirtyList& dirty) {
  const Bits code = code_.encode(site), granule = Bits{1} << span_.granule;
  const std::size_t done = batch.is_run && batch.size == granule
                               ? add_first_uses(span_.granule_at(batch.begin), code, batch.threads, dirty)
                               : 0;
  std::optional<Race> race;
  for (Bits part = 0; part < batch.size && !race; part += granule)
    race =
        group_shift_ ? add_each<true>(code, batch, done, part, dirty) : add_each<false>(code, batch, done, part, dirty);
  return race;
}

void LaunchAccesses::pass_barrier(std::span<const Bits> groups, std::span<const Bits> running, DirtyList& dirty) {
  static_assert(StripeLock::stripe % DirtyList::piece_size == 0);
  StripeLock lock(locks_);
  dirty.keep([&](std::size_t begin) {
    lock.move_to(begin);
    const std::size_t end = std::min(begin + DirtyList::piece_size, granules_);
    // Mostly one group has used the whole piece, and no other any of it.
    const Bits owner = first_.get(begin);
    Bits differences = 0, seconds = 0;
    for (std::size_t granule = begin; granule < end; ++granule) {
      differences |= first_.get(granule) ^ owner;
      seconds |= others_.get(granule);
    }
    if (differences >> own_bits_ == 0 && !(seconds & (shared | mixed)) &&
        std::ranges::binary_search(groups, owner >> own_bits_)) {
      others_.clear(begin, end);
      return false;
    }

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

RaceFinder::RaceFinder(const WatchedLaunch& launch, std::deque<LaunchAccesses>& arrays, std::span<const Bits> threads,
                       std::size_t shared_granules)
    : launch_(launch),
      arrays_(arrays),
      threads_(threads),
      shared_(shared_granules),
      shared_by_warps_(has(launch, ir::Op::WarpBarrier) ? shared_granules : 0),
      epochs_(threads.size()),
      group_epochs_(threads.size()) {
  for (const LaunchAccesses& accesses : arrays) dirty_lists_.push_back(accesses.new_dirty_list());
}

void RaceFinder::start_batch() {
  std::ranges::fill(epochs_, ++epoch_);
  group_epochs_ = epochs_;
  for (DirtyList& dirty : dirty_lists_) dirty.keep([](std::size_t) { return false; });
}

void RaceFinder::pass_barrier(const Lanes& lanes) {
  pass_warp_barrier(lanes);
  for (const int lane : lanes) group_epochs_[lane] = epoch_;
}

void RaceFinder::pass_warp_barrier(const Lanes& lanes) {
  ++epoch_;
  waiting_.clear();
  for (const int lane : lanes) {
    epochs_[lane] = epoch_;
    const Bits group = threads_[lane] >> launch_.group_shift;
    if (waiting_.empty() || waiting_.back() != group) waiting_.push_back(group);
  }
  std::ranges::sort(waiting_);
  for (std::size_t span = 0; span < dirty_lists_.size(); ++span)
    arrays_[span].pass_barrier(waiting_, threads_, dirty_lists_[span]);
}

void RaceFinder::add(const Instruction& probe, const View& view, const AccessBatch& batch) {
  const AccessKind use = use_of(probe.node->op);
  if (const auto race = arrays_[view.span].add({use, probe.site, 0}, batch, dirty_lists_[view.span]))
    report_race(launch_, WatchedLaunch::describe_element(view, batch.object + batch.offsets[race->touch]),
                race->earlier, {use, probe.site, batch.threads[race->touch]});
}

void RaceFinder::add_shared(const Instruction& probe, int lane, std::size_t first, std::size_t count) {
  const Access access(use_of(probe.node->op), probe.site, threads_[lane]);
  const int warp_shift = std::min(launch_.group_shift, std::countr_zero(unsigned{ir::warp_size}));
  for (std::size_t granule = first; granule < first + count; ++granule) {
    Access other = shared_[granule].add(access, epochs_[lane], 0);
    if (!other && !shared_by_warps_.empty())
      other = shared_by_warps_[granule].add(access, group_epochs_[lane], warp_shift);
    if (other) report_race(launch_, describe_object(launch_, *probe.node), other, access);
  }
}

}  // namespace kc::runtime::checker
