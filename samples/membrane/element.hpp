#pragma once
#include "material.hpp"
#include "mesh.hpp"

/// A column for each corner.
using CornerForces = Eigen::Matrix<double, 2, 3>;

/// What a linear triangle does to its corners, when the mesh's nodes have moved to `positions`.
CornerForces triangle_forces(const Mesh& mesh, const std::vector<Eigen::Vector2d>& positions, const Material& material,
                             int triangle);
