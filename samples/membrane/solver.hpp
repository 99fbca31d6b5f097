// Explicit dynamics of a sheet that is fixed along its left edge, and sags under its weight.
#pragma once
#include "element.hpp"

class Solver {
 public:
  Solver(std::shared_ptr<const Mesh> mesh, std::shared_ptr<const Material> material);

  /// These two do the same.
  void step_with_openmp();
  void step_with_kernelc();

  const std::vector<Eigen::Vector2d>& positions() const { return positions_; }

 private:
  void move_node(int node);

  std::shared_ptr<const Mesh> mesh_;
  std::shared_ptr<const Material> material_;
  double mass_, time_step_;
  std::vector<Eigen::Vector2d> positions_, velocities_;
  std::vector<CornerForces> forces_;
};

inline double gravity = 0.1;
