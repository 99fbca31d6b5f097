#include "mesh.hpp"

Mesh::Mesh(int cells) {
  const int side = cells + 1;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const int node = row * side + column;
      nodes.emplace_back(double(column) / cells, double(row) / cells);
      if (row == cells || column == cells) continue;
      triangles.push_back({node, node + 1, node + side});
      triangles.push_back({node + 1, node + side + 1, node + side});
    }
  }

  std::vector<std::vector<int>> corners_at(nodes.size());
  for (int corner = 0; corner < 3 * std::ssize(triangles); ++corner)
    corners_at[triangles[corner / 3][corner % 3]].push_back(corner);
  first_corner.push_back(0);
  for (const std::vector<int>& some : corners_at) {
    corners.insert(corners.end(), some.begin(), some.end());
    first_corner.push_back(int(corners.size()));
  }
}
