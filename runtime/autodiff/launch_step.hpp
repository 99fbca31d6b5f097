// One launch on a tape.
#pragma once
#include "runtime/autodiff/tape.hpp"

namespace kc::runtime {

class LaunchStep final : public Step {
 public:
  /// Comes before the launch runs, and marks what it gives a derivative.
  LaunchStep(Tape& tape, Differentiable& kernel, const Kernel::Request& request, const Launch& launch);

  /// False for a sum whose total overlaps another of its arrays. Nothing has then been marked.
  bool is_valid = true;

  /// Whether the launch writes any bytes that have a derivative before or after it.
  bool matters() const;

  /// For each of the launch's arrays: the bytes that it may write, and whether it surely writes all of its buffer
  /// first.
  Bytes written(std::size_t array) const { return arrays_[array].written; }
  bool fills(std::size_t array) const { return arrays_[array].is_filled; }

  void reverse(Tape& tape) override;

 private:
  struct Array {
    std::size_t slot;
    Index offset;
    Bytes read{}, written{};
    std::shared_ptr<Tracked> tracked{};
    std::shared_ptr<Version> version{};
    bool is_first = false;  ///< It had no derivative before, so its shadow ends here.
    bool is_fresh = false;  ///< Nor had the bytes that are written, so no earlier step reads that part of its shadow.
    bool is_filled = false, is_alone = true;

    Bytes used() const { return hull(read, written); }
  };

  using AllFootprints = std::vector<std::vector<autodiff::Footprint>>;

  void find_bytes(const Launch& launch, const AllFootprints& footprints);
  const Differentiable::Analysis& spread(Tape& tape, const Launch& launch);
  void make_plan(const AllFootprints& footprints, const Differentiable::Analysis& analysis);
  void keep_versions(Tape& tape, const Launch& launch, const autodiff::ArrayNeeds& needs);
  void run(const Differentiable::AdjointKernel& adjoint, std::vector<Index> shape, Buffer* log = nullptr,
           Index log_size = 0);
  void run_with_log(const Differentiable::Analysis& analysis, const Differentiable::AdjointKernel& adjoint);

  Differentiable& kernel_;
  Kernel::Request request_;
  std::string name_;
  std::vector<Index> shape_;
  std::vector<ir::Bits> slots_;
  std::vector<std::vector<std::max_align_t>> tables_;
  std::vector<Array> arrays_;
  Differentiable::Arrays activities_;
  autodiff::AdjointPlan plan_;
};

}  // namespace kc::runtime
