// Guesses at how long code takes. The unit is one simple instruction.
#pragma once
#include "compiler/analysis/lane_loops.hpp"
#include "compiler/schedule/cpu/accesses.hpp"

namespace kc::schedule {

using analysis::LaneLoop, analysis::LaneLoops;

/// The trips that an estimate which errs high gives a loop of unknown length.
inline constexpr double assumed_trips = 256;

std::optional<double> constant_trips(const analysis::CountedLoop& counted);

/// Exact for a counted loop with constant ends. Needs ids in program order.
double expected_trips(const ir::Node& loop);

/// The sum of `weight` over the operations, each as often as it is expected to run.
double count_runs(const ir::Region& region, const std::function<double(const ir::Node&)>& weight);

class Estimator {
 public:
  /// `uniformity` is that of the vector form even if `lanes` is 1, since a branch on which lanes would disagree is one
  /// that the CPU predicts badly.
  Estimator(const ir::Module& module, const analysis::Uniformity& uniformity, const Accesses& accesses, int lanes);

  double of_index();
  double of_construct(const ir::Node& node, bool masked);
  double of_lane_loop(const ir::Node& loop, const LaneLoop& lanes);

  /// Strided accesses that will become parts of tiles, each with the elements in a part.
  std::map<const ir::Node*, int> tiled;

  /// Takes each loop of unknown length for a long one, and each vector for the only one in flight.
  bool errs_high = false;

  /// The trips of each loop whose length only a launch knows. By default, those are long.
  std::optional<double> open_trips;

  /// In scalar code: the loops that have lanes, and the estimator for them.
  const LaneLoops* lane_loops = nullptr;
  Estimator* along_loops = nullptr;

 private:
  double trips_of(const ir::Node& loop) const;
  double of(const ir::Region& region, bool masked);
  double of_access(const ir::Node& node, bool masked) const;
  double of_operation(const ir::Node& node, bool masked);

  const ir::Module& module_;
  const analysis::Uniformity& uniformity_;
  const Accesses& accesses_;
  int lanes_;
  double scalar_share_ = 1;          ///< The part of its scalar work that a vector pays for, if several run at once.
  bool is_unrolled_ = false;         ///< In a lane loop that will be.
  int loops_ = 0;                    ///< Around the code that is being priced.
  const ir::Node* sweep_ = nullptr;  ///< That loop, if there is just one. An inner one may find its rows in the cache.
  std::vector<double> functions_;
};

}  // namespace kc::schedule
