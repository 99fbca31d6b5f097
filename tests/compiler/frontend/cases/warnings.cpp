// These build, but cannot do what was meant. What a kc::Const decides is left to the launch.
#include <kernelc/kernelc.hpp>

float climb(float v, int n) { return n == 0 ? v : v * climb(v, n + 1); }  // warning: kc-recursion deeper than 256 calls, so the launch will throw CompileError
float spin(float v, int n) { return n == 0 ? v : v * spin(v, 3 - n); }  // warning: kc-recursion the same constants
float power(float v, int n) { return n == 0 ? 1 : v * power(v, n - 1); }
float reach(float v, int n, int goal) { return n == goal ? v : v * reach(v, n + 1, goal); }

void launches(kc::Array<float> x, kc::Const<int> n) {
  kc::parallel_for(4, [=](int i) { x[i] = climb(x[i], 1); });  // note: launched here
  kc::parallel_for(4, [=](int i) { x[i] = spin(x[i] * n, 1); });
  kc::parallel_for(4, [=](int i) { x[i] = power(x[i], 200); });
  kc::parallel_for(4, [=](int i) { x[i] = power(x[i], n) + reach(x[i], 0, n); });
  kc::parallel_for(4, [=](int i) { if (n > 5) x[i] = power(x[i], 1000); });

  kc::parallel_for(4, [=](int i) { x[i] = kc::local<float>(300, 300)[i][i]; });  // warning: kc-limit 360000 bytes
  kc::parallel_for(4, [=](int i) { float a[70000]{}; x[i] = a[i]; });  // warning: kc-limit ShapeError
  kc::parallel_for(4, [=](int i) { x[i] = kc::local<float>(-1)[i]; });  // warning: kc-limit negative
  kc::parallel_groups(1, 4, [=](kc::Thread<1> t) { x[0] = t.shared<float>(1000000)[t.local(0)]; });  // warning: kc-limit shared
  kc::parallel_for(4, [=](int i) { float a[60000]{}; x[i] = a[i]; });
  kc::parallel_for(4, [=](int i) { float a[60000]{}; x[i] = a[i] + kc::local<float>(n, 70000)[0][i]; });

  kc::generate(4, [](float i) { return i / 2; });  // warning: kc-index-type as a 'float'
  kc::sum(4, [](double i) { return i / 2; });  // warning: kc-index-type as a 'double'
  kc::reduce(4, 0.0F, [](float a, float b) { return a + b; }, [](auto i) { return float(i); });
}
