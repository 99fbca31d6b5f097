// Twenty everyday kernels, as users write them. kernelc and each peer's compiler build this same file.
#include <map>

#include "tests/bench/everyday/dialect.hpp"

namespace everyday {
namespace {

using kc::bench::Instance;

Instance stencil_3d(Setup& setup) {
  const int n = setup.hidden(160);
  const auto u = setup.random<double>(0, 1, n, n, n);
  const auto v = setup.zeros<double>(n, n, n);
  return setup.instance<double>(v, [=, options = setup.options] {
    parallel_for(
        {n, n, n},
        [=] KERNEL(int z, int y, int x) {
          if (z == 0 || y == 0 || x == 0 || z == n - 1 || y == n - 1 || x == n - 1) return;
          v(z, y, x) = u(z, y, x) + 0.1 * (u(z - 1, y, x) + u(z + 1, y, x) + u(z, y - 1, x) + u(z, y + 1, x) +
                                           u(z, y, x - 1) + u(z, y, x + 1) - 6 * u(z, y, x));
        },
        options);
  });
}

Instance life_on_a_torus(Setup& setup) {
  const int h = setup.hidden(2000), w = setup.hidden(2000);
  const auto a = setup.random<Byte>(0, 2, h, w);
  const auto b = setup.zeros<Byte>(h, w);
  return setup.instance<Byte>(b, [=, options = setup.options] {
    parallel_for(
        {h, w},
        [=] KERNEL(int y, int x) {
          int alive = -a(y, x);
          for (int dy = -1; dy <= 1; ++dy)
            for (int dx = -1; dx <= 1; ++dx) alive += a((y + dy + h) % h, (x + dx + w) % w);
          b(y, x) = alive == 3 || (alive == 2 && a(y, x));
        },
        options);
  });
}

Instance sparse_rows(Setup& setup) {
  const int n = setup.hidden(200000);
  const auto start = setup.zeros<int>(n + 1);
  for (int i = 0; i < n; ++i) start[i + 1] = start[i] + 5 + setup.below(40);
  const int count = start[n];
  const auto column = setup.zeros<int>(count);
  for (int i = 0; i < n; ++i)
    for (int k = start[i]; k < start[i + 1]; ++k) column[k] = (i + setup.below(2000)) % n;
  const auto value = setup.random<double>(-1, 1, count), x = setup.random<double>(-1, 1, n);
  const auto y = setup.zeros<double>(n);
  return setup.instance<double>(y, [=, options = setup.options] {
    parallel_for(
        n,
        [=] KERNEL(int i) {
          double s = 0;
          for (int k = start[i]; k < start[i + 1]; ++k) s += value[k] * x[column[k]];
          y[i] = s;
        },
        options);
  });
}

Instance transpose(Setup& setup) {
  const int n = setup.hidden(3000);
  const auto a = setup.random<float>(-1, 1, n, n);
  const auto b = setup.zeros<float>(n, n);
  return setup.instance<float>(b, [=, options = setup.options] {
    parallel_for({n, n}, [=] KERNEL(int i, int j) { b(i, j) = a(j, i); }, options);
  });
}

struct Particle {
  float x, y, z, vx, vy, vz, mass;
};

Instance particle_structs(Setup& setup) {
  const int n = setup.hidden(1 << 18);
  const auto p = setup.zeros<Particle>(n);
  const auto next = [&] { return static_cast<float>(setup.between(-1, 1)); };
  for (Particle& q : p.host_span()) q = {next(), next(), next(), next(), next(), next(), 1.5F + next() / 2};
  return setup.instance<float>(p, [=, options = setup.options] {
    parallel_for(
        n,
        [=] KERNEL(int i) {
          Particle& q = p[i];
          const float pull = -0.01F / (q.mass * std::sqrt(q.x * q.x + q.y * q.y + q.z * q.z + 0.1F));
          q.vx += pull * q.x, q.vy += pull * q.y, q.vz += pull * q.z;
          q.x += 0.01F * q.vx, q.y += 0.01F * q.vy, q.z += 0.01F * q.vz;
          if (q.y < -1) q.y = -1, q.vy = -q.vy;
        },
        options);
  });
}

Instance softmax_rows(Setup& setup) {
  const int rows = setup.hidden(2048), n = setup.hidden(1000);
  const auto x = setup.random<float>(-4, 4, rows, n);
  const auto y = setup.zeros<float>(rows, n);
  return setup.instance<float>(y, [=, options = setup.options] {
    parallel_for(
        rows,
        [=] KERNEL(int i) {
          auto in = x[i], out = y[i];
          float top = in[0], total = 0;
          for (int k = 1; k < n; ++k) top = std::max(top, in[k]);
          for (int k = 0; k < n; ++k) total += out[k] = std::exp(in[k] - top);
          for (int k = 0; k < n; ++k) out[k] /= total;
        },
        options);
  });
}

Instance column_means(Setup& setup) {
  const int rows = setup.hidden(8000), n = setup.hidden(500);
  const auto x = setup.random<float>(0, 1, rows, n);
  const auto mean = setup.zeros<float>(n);
  return setup.instance<float>(mean, [=, options = setup.options] {
    parallel_for(
        n,
        [=] KERNEL(int j) {
          float s = 0;
          for (int i = 0; i < rows; ++i) s += x(i, j);
          mean[j] = s / rows;
        },
        options);
  });
}

Instance rgb_to_grey(Setup& setup) {
  const int h = setup.hidden(2160), w = setup.hidden(3840);
  const auto rgb = setup.random<Byte>(0, 256, h, w, setup.hidden(3));
  const auto grey = setup.zeros<Byte>(h, w);
  return setup.instance<Byte>(grey, [=, options = setup.options] {
    parallel_for(
        {h, w},
        [=] KERNEL(int y, int x) {
          auto pixel = rgb[y][x];
          grey(y, x) = Byte((77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2]) >> 8);
        },
        options);
  });
}

Instance median_3x3(Setup& setup) {
  const int h = setup.hidden(1080), w = setup.hidden(1920);
  const auto a = setup.random<Byte>(0, 256, h, w);
  const auto b = setup.zeros<Byte>(h, w);
  return setup.instance<Byte>(b, [=, options = setup.options] {
    parallel_for(
        {h - 2, w - 2},
        [=] KERNEL(int y, int x) {
          Byte v[9];
          for (int k = 0; k < 9; ++k) v[k] = a(y + k / 3, x + k % 3);
          for (int i = 0; i < 5; ++i)
            for (int j = i + 1; j < 9; ++j) {
              const Byte low = std::min(v[i], v[j]), high = std::max(v[i], v[j]);
              v[i] = low, v[j] = high;
            }
          b(y + 1, x + 1) = v[4];
        },
        options);
  });
}

Instance conv_channels(Setup& setup) {
  const int c = setup.hidden(32), n = setup.hidden(56);
  const auto in = setup.random<float>(-1, 1, c, n + 2, n + 2);
  const auto weight = setup.random<float>(-1, 1, c, c, setup.hidden(3), setup.hidden(3));
  const auto out = setup.zeros<float>(c, n, n);
  return setup.instance<float>(out, [=, options = setup.options] {
    parallel_for(
        {c, n, n},
        [=] KERNEL(int o, int y, int x) {
          float s = 0;
          for (int i = 0; i < c; ++i)
            for (int dy = 0; dy < 3; ++dy)
              for (int dx = 0; dx < 3; ++dx) s += weight(o, i, dy, dx) * in(i, y + dy, x + dx);
          out(o, y, x) = std::max(s, 0.f);
        },
        options);
  });
}

Instance linear_layer(Setup& setup) {
  const int batch = setup.hidden(256), n = setup.hidden(512);
  const auto x = setup.random<float>(-1, 1, batch, n), w = setup.random<float>(-1, 1, n, n);
  const auto y = setup.zeros<float>(batch, n);
  return setup.instance<float>(y, [=, options = setup.options] {
    parallel_for(
        {batch, n},
        [=] KERNEL(int b, int o) {
          float s = 0;
          for (int k = 0; k < n; ++k) s += x[b][k] * w[o][k];
          y(b, o) = s;
        },
        options);
  });
}

Instance int8_matvec(Setup& setup) {
  const int n = setup.hidden(2048);
  const auto w = setup.random<std::int8_t>(-127, 127, n, n);
  const auto x = setup.random<std::int8_t>(-127, 127, n);
  const auto y = setup.zeros<int>(n);
  return setup.instance<int>(y, [=, options = setup.options] {
    parallel_for(
        n,
        [=] KERNEL(int i) {
          int s = 0;
          for (int k = 0; k < n; ++k) s += w[i][k] * x[k];
          y[i] = s;
        },
        options);
  });
}

Instance binary_search(Setup& setup) {
  const int n = setup.hidden(1 << 16), m = setup.hidden(1 << 18);
  const auto table = setup.random<float>(0, 1, n), wanted = setup.random<float>(0, 1, m);
  std::ranges::sort(table.host_span());
  const auto place = setup.zeros<int>(m);
  return setup.instance<int>(place, [=, options = setup.options] {
    parallel_for(
        m,
        [=] KERNEL(int i) {
          int low = 0, high = n;
          while (low < high) {
            const int middle = (low + high) / 2;
            if (table[middle] < wanted[i])
              low = middle + 1;
            else
              high = middle;
          }
          place[i] = low;
        },
        options);
  });
}

Instance flat_index(Setup& setup) {
  const int columns = setup.hidden(1000), block = columns * setup.hidden(300), n = block * 8;
  const auto a = setup.random<float>(-1, 1, n), v = setup.random<float>(-1, 1, 300);
  const auto c = setup.zeros<float>(n);
  return setup.instance<float>(c, [=, options = setup.options] {
    parallel_for(n, [=] KERNEL(int i) { c[i] = a[i] + v[i % block / columns] * 0.5F; }, options);
  });
}

Instance tridiagonal_rows(Setup& setup) {
  const int systems = setup.hidden(4096), n = setup.hidden(256);
  const auto diagonal = setup.random<double>(3, 4, systems, n), rhs = setup.random<double>(-1, 1, systems, n);
  const auto work = setup.zeros<double>(systems, n);
  const auto x = setup.zeros<double>(systems, n);
  return setup.instance<double>(x, [=, options = setup.options] {
    parallel_for(
        systems,
        [=] KERNEL(int s) {
          auto b = diagonal[s], d = rhs[s], c = work[s], u = x[s];
          c[0] = -1 / b[0], u[0] = d[0] / b[0];
          for (int k = 1; k < n; ++k) {
            const double m = 1 / (b[k] + c[k - 1]);
            c[k] = -m, u[k] = (d[k] + u[k - 1]) * m;
          }
          for (int k = n - 2; k >= 0; --k) u[k] -= c[k] * u[k + 1];
        },
        options);
  });
}

Instance deposit(Setup& setup) {
  const int n = setup.hidden(1 << 19), cells = setup.hidden(512);
  const auto x = setup.random<float>(0, cells - 1, n), y = setup.random<float>(0, cells - 1, n);
  const auto grid = setup.zeros<float>(cells, cells);
  return setup.instance<float>(grid, [=, options = setup.options] {
    parallel_for(
        n,
        [=] KERNEL(int i) {
          const int cx = int(x[i]), cy = int(y[i]);
          const float fx = x[i] - cx, fy = y[i] - cy;
          atomic_add(grid(cy, cx), (1 - fx) * (1 - fy));
          atomic_add(grid(cy, cx + 1), fx * (1 - fy));
          atomic_add(grid(cy + 1, cx), (1 - fx) * fy);
          atomic_add(grid(cy + 1, cx + 1), fx * fy);
        },
        options);
  });
}

Instance haversine(Setup& setup) {
  const int n = setup.hidden(1 << 18);
  const auto lat = setup.random<double>(-1.5, 1.5, n), lon = setup.random<double>(-3, 3, n);
  const auto km = setup.zeros<double>(n);
  return setup.instance<double>(km, [=, options = setup.options] {
    parallel_for(
        n,
        [=] KERNEL(int i) {
          const double a = std::pow(std::sin((lat[i] - 0.7) / 2), 2) +
                           std::cos(0.7) * std::cos(lat[i]) * std::pow(std::sin(lon[i] / 2), 2);
          km[i] = 12742 * std::asin(std::sqrt(a));
        },
        options);
  });
}

Instance small_steps(Setup& setup) {
  const int n = setup.hidden(96);
  const auto a = setup.random<float>(0, 1, n, n);
  const auto b = setup.zeros<float>(n, n);
  const auto relax = [n, options = setup.options](Array<float, 2> from, Array<float, 2> to) {
    parallel_for(
        {n - 2, n - 2},
        [=] KERNEL(int y, int x) {
          to(y + 1, x + 1) = 0.25F * (from(y, x + 1) + from(y + 2, x + 1) + from(y + 1, x) + from(y + 1, x + 2));
        },
        options);
  };
  return setup.instance<float>(a, [=] {
    for (int step = 0; step < 20; ++step) relax(a, b), relax(b, a);
  });
}

Instance small_matrices(Setup& setup) {
  const int n = setup.hidden(1 << 15);
  const auto a = setup.random<float>(-1, 1, n, setup.hidden(4), setup.hidden(4)),
             b = setup.random<float>(-1, 1, n, setup.hidden(4), setup.hidden(4));
  const auto c = setup.zeros<float>(n, setup.hidden(4), setup.hidden(4));
  return setup.instance<float>(c, [=, options = setup.options] {
    parallel_for(
        n,
        [=] KERNEL(int m) {
          for (int i = 0; i < 4; ++i)
            for (int j = 0; j < 4; ++j) {
              float s = 0;
              for (int k = 0; k < 4; ++k) s += a(m, i, k) * b(m, k, j);
              c(m, i, j) = s;
            }
        },
        options);
  });
}

Instance edit_distance(Setup& setup) {
  const int n = setup.hidden(4096), length = setup.hidden(30);
  const auto words = setup.random<Byte>(0, 4, n, length);
  const auto distance = setup.zeros<int>(n);
  return setup.instance<int>(distance, [=, options = setup.options] {
    parallel_for(
        n,
        [=] KERNEL(int w) {
          int row[65];
          for (int j = 0; j <= length; ++j) row[j] = j;
          for (int i = 1; i <= length; ++i) {
            int diagonal = row[0];
            row[0] = i;
            for (int j = 1; j <= length; ++j) {
              const int next = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (words(w, i - 1) != words(0, j - 1))});
              diagonal = row[j], row[j] = next;
            }
          }
          distance[w] = row[length];
        },
        options);
  });
}

}  // namespace
}  // namespace everyday

void make_everyday(std::string_view name, kc::bench::Mode mode, kc::bench::Instance& instance) {
  using namespace everyday;
  const std::map<std::string_view, Instance (*)(Setup&)> all{
      {"stencil_3d", stencil_3d},
      {"life_on_a_torus", life_on_a_torus},
      {"sparse_rows", sparse_rows},
      {"transpose", transpose},
      {"particle_structs", particle_structs},
      {"softmax_rows", softmax_rows},
      {"column_means", column_means},
      {"rgb_to_grey", rgb_to_grey},
      {"median_3x3", median_3x3},
      {"conv_channels", conv_channels},
      {"linear_layer", linear_layer},
      {"int8_matvec", int8_matvec},
      {"binary_search", binary_search},
      {"flat_index", flat_index},
      {"tridiagonal_rows", tridiagonal_rows},
      {"deposit", deposit},
      {"haversine", haversine},
      {"small_steps", small_steps},
      {"small_matrices", small_matrices},
      {"edit_distance", edit_distance},
  };
  Setup setup(mode);
  instance = all.at(name)(setup);
}
