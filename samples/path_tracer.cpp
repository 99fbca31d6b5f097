// Traces paths of light among matt, metal and glass spheres. A kernel may use structs, methods, enums and optionals.
#include <optional>

#include "colour.hpp"
#include "command.hpp"

namespace {

using Vector = kc::Vec<float, 3>;

struct Ray {
  Vector origin, direction;
};

enum class Material { Matt, Metal, Glass, Lamp };

struct Sphere {
  Vector centre;
  float radius;
  Material material;
  Colour colour;

  std::optional<float> distance_along(const Ray& ray) const {
    const Vector to_centre = centre - ray.origin;
    const float middle = dot(to_centre, ray.direction);
    const Vector miss = to_centre - middle * ray.direction;
    const float square = radius * radius - dot(miss, miss);
    if (square < 0) return {};
    for (const float distance : {middle - std::sqrt(square), middle + std::sqrt(square)})
      if (distance > 1e-3f) return distance;
    return {};
  }
};

Vector any_direction(kc::Rng& rng) {
  const float z = 2 * rng.uniform() - 1, angle = 6.2831853f * rng.uniform(), radius = std::sqrt(1 - z * z);
  return {radius * std::cos(angle), radius * std::sin(angle), z};
}

Vector scatter(const Vector& in, const Vector& outward, Material material, kc::Rng& rng) {
  const bool enters = dot(in, outward) < 0;
  const Vector normal = enters ? outward : -outward, jitter = any_direction(rng);
  const float cosine = -dot(in, normal);
  const Vector mirrored = in + 2 * cosine * normal;
  if (material == Material::Matt) return normal + 0.999f * jitter;
  if (material == Material::Metal) return mirrored + 0.04f * jitter;
  const float ratio = enters ? 1 / 1.5f : 1.5f, square = 1 - ratio * ratio * (1 - cosine * cosine), slant = 1 - cosine;
  const float reflectance = 0.04f + 0.96f * slant * slant * slant * slant * slant;
  if (square < 0 || rng.uniform() < reflectance) return mirrored;
  return ratio * in + (ratio * cosine - std::sqrt(square)) * normal;
}

Colour trace(Ray ray, kc::Array<const Sphere> scene, kc::Rng& rng) {
  Colour filter = Colour::all(1);
  for (int bounce = 0; bounce < 8; ++bounce) {
    float nearest = INFINITY;
    const Sphere* hit = nullptr;
    for (const Sphere& sphere : scene)
      if (const auto distance = sphere.distance_along(ray); distance && *distance < nearest)
        nearest = *distance, hit = &sphere;
    if (!hit) return filter * (Colour{0.55f, 0.6f, 0.7f} - ray.direction.y() * Colour{0.45f, 0.35f, 0.15f});
    filter *= hit->colour;
    if (hit->material == Material::Lamp) return filter;
    ray.origin += nearest * ray.direction;
    ray.direction = normalize(scatter(ray.direction, normalize(ray.origin - hit->centre), hit->material, rng));
  }
  return {};
}

void render(const Arguments& arguments) {
  const int width = arguments.number(1, 960, 2, 8192), height = width * 9 / 16;
  const int passes = arguments.number(2, 400, 1, 1'000'000);
  const kc::Array<const Sphere> scene = kc::array<Sphere>({
      {{0, -200, 0}, 200, Material::Matt, {0.5f, 0.5f, 0.48f}},
      {{-2.2f, 1, -0.4f}, 1, Material::Matt, {0.8f, 0.12f, 0.08f}},
      {{0, 1, 0}, 1, Material::Glass, {1, 1, 1}},
      {{2.2f, 1, -0.4f}, 1, Material::Metal, {0.9f, 0.7f, 0.35f}},
      {{-0.9f, 0.35f, 1.7f}, 0.35f, Material::Metal, {0.85f, 0.85f, 0.9f}},
      {{1.2f, 0.35f, 1.6f}, 0.35f, Material::Matt, {0.08f, 0.25f, 0.8f}},
      {{-9, 12, 5}, 8, Material::Lamp, {3.6f, 3.1f, 2.3f}},
  });
  const kc::Array<Colour, 2> light(height, width);
  for (int pass = 0; pass < passes; ++pass) {
    kc::parallel_for(light.shape(), [=](int y, int x) {
      kc::Rng rng(pass, y * width + x);
      const float right = (x + rng.uniform()) / width - 0.5f, up = (0.3f * height - y - rng.uniform()) / width;
      light(y, x) += trace({{0, 2, 8}, normalize(Vector{right, up, -1})}, scene, rng);
    });
    kc::sync();
    show_progress("pass", pass + 1, passes);
  }
  write_colours(light, arguments[0], 1.0f / passes);
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, "path-tracer OUT.png [WIDTH] [PASSES]", render); }
