// What the watchers of one launch have in common: where its arrays lie, and the words for its threads and elements.
#pragma once
#include "runtime/devices/checker/probed_program.hpp"

namespace kc::runtime::checker {

/// The thread number of a reduction's phases other than the step.
inline constexpr Bits no_thread = (Bits{1} << 42) - 1;

/// A thread, a site and what it did there, in one word that is 0 for no event. `Kind` has the values 0 to 3.
template <class Kind>
class Event {
 public:
  Event() = default;
  explicit Event(Bits bits) : bits_(bits) {}
  Event(Kind kind, int site, Bits thread)
      : bits_((thread & no_thread) << 22 | (site >> 20 ? 0 : static_cast<Bits>(site) << 2) | static_cast<Bits>(kind)) {}

  explicit operator bool() const { return bits_ != 0; }
  Bits bits() const { return bits_; }
  Kind kind() const { return static_cast<Kind>(bits_ & 3); }
  int site() const { return static_cast<int>(bits_ >> 2 & 0xFFFFF); }
  Bits thread() const { return bits_ >> 22; }

 private:
  Bits bits_ = 0;
};

class WatchedLaunch {
 public:
  /// The addresses of some arrays that overlap each other and no others.
  struct AddressSpan {
    Bits begin, end;
    int granule;
    bool is_written;

    std::size_t granules() const { return granule_at(end - 1) + 1; }
    std::size_t granule_at(Bits address) const { return (address >> granule) - (begin >> granule); }
  };

  /// An array that has elements.
  struct View {
    const ArrayArgument* array;
    const ir::Argument* argument;
    Bits buffer, begin, end;  ///< Addresses.
    std::size_t span;
  };

  /// The views are where the host has them.
  WatchedLaunch(const ProbedProgram& code, const Launch& launch);

  const ProbedProgram& code;
  const Launch& launch;
  std::vector<AddressSpan> spans;
  std::vector<View> views;

  /// A thread's number is its group's position, shifted by this, and then its own in the group.
  int group_shift;

  /// The view that `access` names outright, if any.
  const View* argument_of(const ir::Node& access) const {
    return access.operand(0)->op == ir::Op::Argument ? by_slot_[access.operand(0)->immediate] : nullptr;
  }

  /// The view through which `access` reaches `address`, or null if that is no array's. `object` is its first operand.
  const View* view_of(const ir::Node& access, Bits object, Bits address) const {
    if (access.operand(0)->op == ir::Op::Argument) {
      const View* view = argument_of(access);
      return view && address >= view->begin && address < view->end ? view : nullptr;
    }
    for (const View& view : views)
      if (launch.slots[view.array->slot] == object && address >= view.begin && address < view.end) return &view;
    return nullptr;
  }

  /// Fills in the number of each lane's thread.
  void number_threads(std::optional<interpreter::Positions> positions, std::span<Bits> threads) const;

  /// "launch index (3, 4)".
  std::string describe_thread(Bits thread) const;

  /// "element 7 of 'out'", counted from the start of the memory that it is a view of.
  static std::string describe_element(const View& view, Bits address);

 private:
  std::vector<const View*> by_slot_;
};

/// Where the lanes of one step reach into an array.
struct AccessBatch {
  Bits object = 0, size = 0;               ///< Each covers `size` bytes from `object` plus its offset.
  std::span<const Bits> offsets, threads;  ///< Of equal length.
  Bits begin = 0, end = 0;                 ///< Addresses in the array that enclose them all, though not tightly.
  bool is_run = false;                     ///< Whether they fill [begin, end), in order.
};

class AccessBatcher {
 public:
  /// `threads` is by lane.
  explicit AccessBatcher(std::span<const Bits> threads)
      : threads_(threads), kept_offsets_(threads.size()), kept_threads_(threads.size()) {}

  /// Leaves out the lanes that are outside the view. `offsets` is by lane. The result lasts until the next call.
  AccessBatch find(const WatchedLaunch::View& view, Bits object, const Bits* offsets, Bits size, const Lanes& lanes);

 private:
  std::span<const Bits> threads_;
  std::vector<Bits> kept_offsets_, kept_threads_;
};

}  // namespace kc::runtime::checker
