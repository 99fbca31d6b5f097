// A flat sheet of triangles.
#pragma once
#include <Eigen/Core>
#include <array>
#include <vector>

struct Mesh {
  /// The unit square, with `cells` pairs of triangles along each side.
  explicit Mesh(int cells);

  std::vector<Eigen::Vector2d> nodes;
  std::vector<std::array<int, 3>> triangles;

  /// The corners at node n are corners[first_corner[n]] up to corners[first_corner[n + 1]]. Corner k of triangle t
  /// has the number 3 t + k.
  std::vector<int> first_corner, corners;
};
