// Finds races from what may happen, not from the order in which the interpreter happens to run: two accesses race if
// their threads differ, they are not both reads or both atomic, and no barrier of a common group stands between them.
//
// It is enough to keep two earlier accesses to a place, its witnesses. Until there is a race, the place has either been
// used by one party (a thread or a group) alone, or by several in the same way.
#pragma once
#include <atomic>
#include <deque>
#include <utility>

#include "runtime/devices/checker/sparse_table.hpp"
#include "runtime/devices/checker/watched_launch.hpp"

namespace kc::runtime::checker {

enum class AccessKind : std::uint8_t { None, Read, Atomic, Write };
using Access = Event<AccessKind>;

constexpr AccessKind use_of(ir::Op access) {
  return access == ir::Op::Load ? AccessKind::Read : access == ir::Op::Store ? AccessKind::Write : AccessKind::Atomic;
}

/// Numbers the accesses to one span of arrays. No access is 0. A finding names only a line and a use, so the sites
/// that agree in both have one number, and unrolled code takes no more bits than a loop.
class AccessCode {
 public:
  AccessCode(const WatchedLaunch& launch, std::size_t span);

  /// How many bits a code takes, if a thread takes so many.
  int bits_with(int thread_bits) const { return thread_bits + site_bits_; }

  Bits encode(Access access) const { return access.thread() << site_bits_ | ranks_[access.site()]; }
  int site_bits() const { return site_bits_; }
  AccessKind kind_of(Bits code) const { return sites_[code & site_mask_].kind(); }
  Access decode(Bits code) const {
    const Access site = sites_[code & site_mask_];
    return {site.kind(), site.site(), code >> site_bits_};
  }

 private:
  std::vector<Access> sites_{Access()};  ///< Of those that may reach the span, as accesses by thread 0.
  std::vector<std::uint32_t> ranks_;     ///< For each site, the one among them that stands for it.
  int site_bits_;
  Bits site_mask_;
};

/// The accesses of one group's threads to one granule of shared memory, since their last barrier.
class BetweenBarriers {
 public:
  /// Gives an earlier access that races with `access`, if there is one. `epoch` is not 0, and stands for one group
  /// between two of its barriers. Threads whose numbers differ only in their last `shift` bits do not race.
  Access add(Access access, std::uint32_t epoch, int shift) {
    if (std::exchange(epoch_, epoch) != epoch) {
      first_ = access;
      return second_ = {};
    }
    const bool adds_nothing =
        access.kind() == AccessKind::Read && first_.kind() == AccessKind::Read && second_.kind() == AccessKind::Read;
    return adds_nothing ? Access() : add_among_others(access, shift);
  }

 private:
  Access add_among_others(Access access, int shift);

  std::uint32_t epoch_ = 0;
  Access first_, second_;
};

/// The pieces of a span that a machine's running groups have used since their barriers.
class DirtyList {
 public:
  static constexpr std::size_t piece_size = 16;  ///< In granules.

  explicit DirtyList(std::size_t granules) : is_listed_(granules / piece_size + 1, 1, false) {}

  void add(std::size_t granule) {
    if (!is_listed_.get(granule / piece_size)) list(granule / piece_size);
  }

  void add(std::size_t begin, std::size_t end) {
    for (std::size_t granule = begin - begin % piece_size; granule < end; granule += piece_size) add(granule);
  }

  /// Calls `is_needed` with the first granule of each piece, and drops those for which it says no.
  template <class F>
  void keep(F is_needed) {
    std::erase_if(pieces_, [&](std::size_t piece) {
      const bool needed = is_needed(piece * piece_size);
      is_listed_.set(piece, needed);
      return !needed;
    });
  }

 private:
  [[gnu::noinline]] void list(std::size_t piece) {
    is_listed_.set(piece, 1);
    pieces_.push_back(piece);
  }

  PackedTable is_listed_;
  std::vector<std::size_t> pieces_;
};

/// The accesses of a launch to one span of arrays. Many threads may add to it at once.
class LaunchAccesses {
 public:
  LaunchAccesses(const WatchedLaunch& launch, std::size_t span);

  struct Race {
    std::size_t touch;
    Access earlier;
  };

  DirtyList new_dirty_list() const { return DirtyList(has_barriers_ ? granules_ : 0); }

  /// Adds the batch's accesses, each made at `site` by its own thread. Stops at one that races.
  std::optional<Race> add(Access site, const AccessBatch& batch, DirtyList& dirty);

  /// Orders what these groups have done before all that they will do. `running` are all the machine's threads.
  /// Both are in rising order.
  void pass_barrier(std::span<const Bits> groups, std::span<const Bits> running, DirtyList& dirty);

 private:
  static constexpr Bits shared = 1, mixed = 2;  ///< The tags of `others_`.

  /// Two codes of one group's threads as an entry of `others_`, with no tag.
  Bits pair_of(Bits low, Bits high) const { return ((high & own_mask_) << own_bits_ | (low & own_mask_)) << 2; }
  Bits low_of(Bits pair) const { return pair >> 2 & own_mask_; }
  Bits high_of(Bits pair) const { return pair >> 2 >> own_bits_; }

  std::size_t add_first_uses(std::size_t granule, Bits site, std::span<const Bits> threads, DirtyList& dirty);
  template <bool in_groups>
  std::optional<Race> add_each(Bits site, const AccessBatch& batch, std::size_t from, Bits part, DirtyList& dirty);

  // These take the code of an access, and give that of an earlier one which races with it, or 0.
  template <bool in_groups>
  Bits add_one(std::size_t granule, Bits code, AccessKind use, DirtyList& dirty);
  Bits add_within_group(PackedTable::TableEntry entry, Bits held, Bits code, AccessKind use);
  Bits add_to_mixed(std::size_t granule, Bits code, DirtyList& dirty);

  void set_others(std::size_t granule, Bits entry);

  WatchedLaunch::AddressSpan span_;
  std::size_t granules_;
  int group_shift_;
  bool has_barriers_;
  AccessCode code_;
  int own_bits_;  ///< What is left of a code if the thread is counted within its group.
  Bits own_mask_;
  StripeLock::Locks locks_;

  // Here the parties are groups. The pages of a table are not even read until it has an entry.
  PackedTable first_;

  /// One of three things, so that a granule never takes much more than two whole codes:
  /// - Tagged `shared`: the second witness, which is of another group. A race within a group is then also one between
  ///   groups.
  /// - With no tag: a pair, the two witnesses among the first group's threads since their last barrier.
  /// - Tagged `mixed`, if that group has both read and updated atomically: a pair whose low half is an access of the
  ///   kind that `first_` is not. Unless its high half is 0, that and `first_` are the witnesses since the barrier.
  PackedTable others_;
  std::atomic<bool> has_others_;
};

/// One machine's part in finding races: it knows which thread each lane is, and which barriers it has passed. Throws a
/// CheckError at an access that races.
class RaceFinder {
 public:
  using View = WatchedLaunch::View;

  /// `arrays` has an entry for each span, or none if races are not looked for. `threads` is by lane.
  RaceFinder(const WatchedLaunch& launch, std::deque<LaunchAccesses>& arrays, std::span<const Bits> threads,
             std::size_t shared_granules);

  void start_batch();
  void pass_barrier(const Lanes& lanes);

  /// In shared memory it orders each warp's threads. In arrays it is taken for a barrier of the whole group.
  void pass_warp_barrier(const Lanes& lanes);

  void add(const Instruction& probe, const View& view, const AccessBatch& batch);

  /// An access to shared memory, which covers `count` granules from `first` on.
  void add_shared(const Instruction& probe, int lane, std::size_t first, std::size_t count);

 private:
  const WatchedLaunch& launch_;
  std::deque<LaunchAccesses>& arrays_;
  std::span<const Bits> threads_;
  std::vector<DirtyList> dirty_lists_;  ///< By span.
  // Races between any threads, and if the kernel has warp barriers, those between warps. The epochs are by lane.
  std::vector<BetweenBarriers> shared_, shared_by_warps_;
  std::vector<std::uint32_t> epochs_, group_epochs_;
  std::uint32_t epoch_ = 0;
  std::vector<Bits> waiting_;  ///< The groups at a barrier.
};

}  // namespace kc::runtime::checker
