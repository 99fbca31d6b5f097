#include "material.hpp"

#include <Eigen/LU>
#include <stdexcept>

namespace {

using Eigen::Matrix2d;

class Elastic : public Material {
 protected:
  double shear_ = 1, lame_ = 2;
};

class Linear : public Elastic {
  Matrix2d stress(const Matrix2d& deformation) const override {
    const Matrix2d strain = (deformation + deformation.transpose()) / 2 - Matrix2d::Identity();
    return 2 * shear_ * strain + lame_ * strain.trace() * Matrix2d::Identity();
  }
};

class NeoHookean : public Elastic {
  Matrix2d stress(const Matrix2d& deformation) const override {
    const double area = deformation.determinant();
    if (area <= 0) throw std::domain_error("a triangle has turned over: its area is " + std::to_string(area));
    const Matrix2d inverse = deformation.inverse().transpose();
    return shear_ * (deformation - inverse) + lame_ * std::log(area) * inverse;
  }
};

}  // namespace

std::unique_ptr<Material> make_material(const std::string& name) {
  if (name == "linear") return std::make_unique<Linear>();
  if (name == "rubber") return std::make_unique<NeoHookean>();
  throw std::invalid_argument("the materials are linear and rubber, not '" + name + "'");
}
