// A part of a recorded function of which the tape keeps only the start. The way back calls it again, with the program's
// arrays as they were, and then goes through the steps of that call.
#pragma once
#include "runtime/autodiff/tape.hpp"

namespace kc::runtime {

class Checkpoint final : public Step {
 public:
  explicit Checkpoint(std::function<void()> again) : again_(std::move(again)) {}

  /// Makes either call, and returns its steps. The first has none.
  Steps call(Tape& tape, const std::function<void()>& function);
  void reverse(Tape& tape) override;

  bool is_repeating() const { return is_repeating_; }

  // What a call does. The second must do the same, or these throw an Error.
  void note_new_array(Tape& tape, Buffer& buffer);
  void note_use(Tape& tape, const ArrayArgument& array, bool writes, bool is_filled, const Varied* earlier);
  void note_host_write(const Buffer& buffer) { host_written_.insert(buffer.serial); }
  void note_launch(const Kernel& kernel, const Launch& launch);
  void note(std::span<const std::byte> bytes);

 private:
  struct Start {
    detail::Handle buffer;
    Varied varied;
    std::shared_ptr<Version> version;  ///< Null if the call fills it before it reads any.
    bool is_written;
  };

  std::function<void()> again_;
  std::map<std::uint64_t, Start> starts_;             ///< Of the arrays that were there before, by serial.
  std::vector<std::shared_ptr<Tracked>> new_arrays_;  ///< In order. The second call's take over their shadows.
  std::map<std::uint64_t, std::size_t> places_;       ///< Of the current call's in that order, by serial.
  std::set<std::uint64_t> host_written_;              ///< Since their last use, by serial.
  std::size_t digest_ = 0;
  bool is_repeating_ = false;
};

}  // namespace kc::runtime
