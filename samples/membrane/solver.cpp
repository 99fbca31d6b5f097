#include "solver.hpp"

#include <kernelc/kernelc.hpp>

Solver::Solver(std::shared_ptr<const Mesh> mesh, std::shared_ptr<const Material> material)
    : mesh_(std::move(mesh)),
      material_(std::move(material)),
      mass_(1.0 / double(mesh_->nodes.size())),
      time_step_(0.2 * std::sqrt(mass_)),
      positions_(mesh_->nodes),
      velocities_(positions_.size(), Eigen::Vector2d::Zero()),
      forces_(mesh_->triangles.size()) {}

void Solver::move_node(int node) {
  if (mesh_->nodes[node].x() == 0) return;
  Eigen::Vector2d force(0, -gravity * mass_);
  for (int k = mesh_->first_corner[node]; k < mesh_->first_corner[node + 1]; ++k)
    force += forces_[mesh_->corners[k] / 3].col(mesh_->corners[k] % 3);
  velocities_[node] += time_step_ / mass_ * force;
  positions_[node] += time_step_ * velocities_[node];
}

void Solver::step_with_openmp() {
#pragma omp parallel for
  for (int t = 0; t < int(forces_.size()); ++t) forces_[t] = triangle_forces(*mesh_, positions_, *material_, t);
#pragma omp parallel for
  for (int n = 0; n < int(positions_.size()); ++n) move_node(n);
}

void Solver::step_with_kernelc() {
  kc::parallel_for(forces_.size(), [&](int t) { forces_[t] = triangle_forces(*mesh_, positions_, *material_, t); });
  kc::parallel_for(positions_.size(), [&](int n) { move_node(n); });
}
