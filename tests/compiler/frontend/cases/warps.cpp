// Which branches may lead to a warp's functions, and to a group's.
#include <kernelc/kernelc.hpp>

using kc::Thread;

void branches(kc::Array<int> x) {
  kc::parallel_groups(2, 64, [=](Thread<1> t) { if (t.local(0) < 32) x[t.global(0)] = t.warp().sum(1); });
  kc::parallel_groups(2, 64, [=](Thread<1> t) { if (x[t.warp().index()] > 0) t.warp().sync(); });
  kc::parallel_groups(2, 64, [=](Thread<1> t) { while (t.warp().any(x[t.global(0)] > 0)) --x[t.global(0)]; });
  kc::parallel_groups(2, 64, [=](Thread<1> t) { if (t.warp().sum(x[t.global(0)]) > 0) t.warp().sync(); });
  kc::parallel_groups({2, 1}, {4, 32}, [=](Thread<2> t) { if (t.global(0) < x.size()) x[t.global(0)] = t.warp().sum(1); });
  kc::parallel_groups({2, 1}, {4, 32}, [=](Thread<2> t) { if (t.global(1) < x.size()) t.warp().sync(); });  // error: kc-divergent-sync
  kc::parallel_groups(2, 64, [=](Thread<1> t) { if (t.warp().lane() < 8) t.warp().sync(); });  // error: kc-divergent-sync
  kc::parallel_groups(2, 64, [=](Thread<1> t) { if (t.local(0) < 40) t.warp().sync(); });  // error: kc-divergent-sync
  kc::parallel_groups(2, 64, [=](Thread<1> t) { if (x[t.global(0)] > 0) x[0] = t.warp().any(true); });  // error: kc-divergent-sync
  kc::parallel_groups(2, 64, [=](Thread<1> t) { if (t.warp().index() == 0) t.sync(); });  // error: kc-divergent-sync
  kc::parallel_groups(2, 64, [=](Thread<1> t) { if (t.warp().any(x[t.global(0)] > 0)) t.sync(); });  // error: kc-divergent-sync
}
