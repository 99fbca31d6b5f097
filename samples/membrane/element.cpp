#include "element.hpp"

#include <Eigen/LU>

namespace {

Eigen::Matrix2d edges(const std::vector<Eigen::Vector2d>& points, const std::array<int, 3>& nodes) {
  Eigen::Matrix2d both;
  both << points[nodes[1]] - points[nodes[0]], points[nodes[2]] - points[nodes[0]];
  return both;
}

}  // namespace

CornerForces triangle_forces(const Mesh& mesh, const std::vector<Eigen::Vector2d>& positions, const Material& material,
                             int triangle) {
  const Eigen::Matrix2d at_rest = edges(mesh.nodes, mesh.triangles[triangle]), inverse = at_rest.inverse();
  const Eigen::Matrix2d stress = material.stress(edges(positions, mesh.triangles[triangle]) * inverse);
  const Eigen::Matrix2d others = -at_rest.determinant() / 2 * stress * inverse.transpose();
  CornerForces forces;
  forces << -others.rowwise().sum(), others;
  return forces;
}
