#pragma once
#include <Eigen/Core>
#include <memory>
#include <string>

class Material {
 public:
  virtual ~Material() = default;

  /// The first Piola-Kirchhoff stress for a deformation gradient.
  virtual Eigen::Matrix2d stress(const Eigen::Matrix2d& deformation) const = 0;
};

/// "linear" or "rubber". Throws for any other name.
std::unique_ptr<Material> make_material(const std::string& name);
