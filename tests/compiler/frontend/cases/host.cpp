#include <algorithm>
#include <cstdio>
#include <iostream>
#include <kernelc/kernelc.hpp>
#include <memory>
#include <optional>
#include <vector>

float elsewhere(float);  // note: 'elsewhere' is declared here
extern "C" { float expected_value(float); int parity(unsigned); bool isinformative(float), has_overflow(int); }
float gain = 2;
float&& bound_gain = 2.0F;
const float fixed_gain = 2;
const float late_gain = elsewhere(1);

float inner(float v) { return elsewhere(v); }  // error: kc-host-call 'elsewhere'
float outer(float v) { return inner(v); }  // note: called from here
void add_to(float& total, float v) { total += v; }  // error: kc-shared-write 'sum'
int counter() { static int calls; return ++calls; }  // error: kc-shared-write 'calls'
int depth(int n) { return n ? 1 + depth(n / 2) : 0; }  // error: kc-recursion 'depth'
const float* dangling(float v) { float copy = v; const float* p = &copy; return p; }  // error: kc-view-escape 'copy'

struct Solver {
  kc::Array<float> data;
  std::vector<float> history;
  int steps = 0;
  void good() { kc::parallel_for(4, [this](int i) { data[i] = steps; }); }
  void reads() { kc::parallel_for(4, [this](int i) { data[i] = history[i]; }); }
  void writes() { kc::parallel_for(4, [this](int) { ++steps; }); }  // error: kc-shared-write 'steps'
};

void mistakes(kc::Array<float> x, kc::Array<const float*> pointers, const float* p, std::span<float> s, float (*f)(float), int n) {
  float sum = 0, cells[4]{};
  auto owned = std::make_unique<float>();
  kc::parallel_for(4, [=](int i) {  // note: in the kernel launched here
    x[i] = outer(x[i]);  // note: called from here
  });
  kc::parallel_for(4, [=](int i) { x[i] = gain * fixed_gain; });
  kc::parallel_for(4, [=](int i) { x[i] = bound_gain; });  // error: kc-host-memory global temporary
  kc::parallel_for(4, [=](int i) { x[i] = late_gain; });
  kc::parallel_for(4, [=](int i) { x[i] = p[i]; });  // error: kc-host-memory 'p' points to host memory
  kc::parallel_for(4, [=](int i) { x[i] = s[i]; });
  kc::parallel_for(4, [=](int i) { x[i] = s.size(); });
  kc::parallel_for(4, [&](int i) { x[i] = *owned; });
  kc::parallel_for(4, [=](int i) { x[i] = f(1); });
  kc::parallel_for(4, [=](int i) { x[i] = *pointers[i]; });  // error: kc-host-memory
  kc::parallel_for(4, [=](int i) { x[i] = counter(); });
  kc::parallel_for(4, [=](int i) {
    std::vector<float> scratch(3);  // error: kc-host-memory use kc::local
    scratch.push_back(1);
    x[i] = scratch[0];
  });
  kc::parallel_for(4, [=](int i) { x[i] = expected_value(x[i]); });  // error: kc-host-call 'expected_value'
  kc::parallel_for(4, [=](int i) { x[i] = parity(i); });  // error: kc-host-call 'parity'
  kc::parallel_for(4, [=](int i) { x[i] = isinformative(x[i]); });  // error: kc-host-call 'isinformative'
  kc::parallel_for(4, [=](int i) { x[i] = has_overflow(i); });  // error: kc-host-call 'has_overflow'
  kc::parallel_for(4, [=](int i) { std::printf("%d", i); });
  kc::parallel_for(4, [=](int i) { std::cout << i << '\n'; });  // error: kc-host
  kc::parallel_for(4, [=](int i) { x[i] = kc::Array<float>(3)[0]; });  // error: kc-host-call cannot allocate
  kc::parallel_for(4, [=](int i) { x[i] = x.to_vector().size(); });  // error: kc-host
  kc::parallel_for(4, [=](int) { kc::parallel_for(2, [](int) {}); });  // error: kc-host-call 'parallel_for'
  kc::parallel_for(4, [&](int i) { add_to(sum, x[i]); });
  kc::parallel_for(4, [=](int i) mutable { sum = x[i]; });  // error: kc-shared-write
  kc::parallel_for(4, [&](int i) { cells[i] = 1; });  // error: kc-shared-write 'cells'
  kc::parallel_for(4, [&](int i) { kc::atomic_add(sum, x[i]); });  // error: kc-shared-write
  kc::parallel_for(4, [&](int i) { (i ? sum : x[i]) = 1; });  // error: kc-shared-write
  kc::parallel_for(4, [=](int i) { x[i] = depth(n); });
  kc::parallel_for(1, [=](int) {
    std::sort(x.begin(), x.end());
  });
  const std::optional<std::optional<kc::Array<float>>> bias;
  kc::parallel_for(4, [=](int i) { if (bias && *bias) x[i] = (**bias)[i]; });  // error: kc-host-memory an Array that may be empty
  kc::parallel_for(4, [=](int i) { x[i] = *dangling(1); });
  kc::parallel_for(4, [=](int i) { pointers[i] = &x[i]; });  // error: kc-view-escape cannot be stored
  kc::generate(4, [=](int i) { return std::pair(x, i); });  // error: kc-view-escape
  kc::parallel_for(4, [=](int i) {
    auto last = x;
    for (int k = 0; k < n; ++k) {
      auto fresh = kc::local<float>(2);  // error: kc-view-escape outlives the trip
      fresh[i % 2] = last[0];
      last = fresh;
    }
    x[i] = last[0];
  });
  kc::parallel_for(4, [=](int i) {
    auto kept = x;
    {
      auto scratch = kc::local<float>(2);  // note: it is made here
      scratch[0] = 1;
      kept = scratch;
    }
    x[i] = kept[0];  // error: kc-view-escape a view of a local array is used after the block
  });
  kc::parallel_for(4, [=](int i) {
    const float* chosen = &x[0];
    if (i > n) {
      const float twice = 2 * x[i];
      chosen = &twice;
      x[i] = *chosen;
    }
    x[i] += *chosen;  // error: kc-view-escape a pointer to 'twice' is used after the block
  });
  kc::parallel_for(4, [=](int i) {
    auto chosen = x;
    {
      auto scratch = kc::local<float>(4);
      chosen = scratch;
      chosen[i] = 2;
    }
    chosen = x;
    if (i > n) { chosen = kc::local<float>(4); }
    for (int k = 0; k < n; ++k) { auto row = chosen; row[k] = 1; }
    x[i] = chosen[i];
  });
}

kc::Array<kc::Array<float>> rows;  // error: kc-view-escape higher rank

struct Body { int kind; };
struct Ball : Body { float radius; };

void downcasts(kc::Array<float> x, const Body& body) {
  kc::parallel_for(4, [&](int i) { x[i] = static_cast<const Ball&>(body).radius; });  // error: kc-host-memory captured as a 'Body'
  kc::parallel_for(4, [&](int i) { x[i] = static_cast<const Ball&>(body).kind; });
}

struct Law { virtual float at(int i) const = 0; };
struct Link { float value; const Link* next; };
struct Row { std::vector<float> cells; };
struct Counted { int copies = 0; Counted() = default; Counted(const Counted& other) : copies(other.copies + 1) {} };
thread_local float per_thread;
float first_argument(float v) { static float first = v; return first; }  // error: kc-host-memory 'first' is a static variable
float sum_of(std::vector<float> all) { return all[0]; }

void containers(kc::Array<float> x, std::vector<float>& v, std::vector<bool>& bits, std::vector<std::vector<float>>& nested,
                std::vector<Row>& rows, std::vector<std::unique_ptr<Law>>& laws, const std::string& text, kc::Array<Counted> counted) {
  kc::parallel_for(4, [&](int i) { v.push_back(x[i]); });  // error: kc-shared-write resize it before the launch
  kc::parallel_for(4, [&](int i) { x[i] = v.capacity(); });  // error: kc-host-memory use size()
  kc::parallel_for(4, [&](int i) { x[i] = sum_of(v); });  // error: kc-host-memory pass it by reference
  kc::parallel_for(4, [&](int i) { x[i] = bits[i]; });  // error: kc-host-memory std::vector<char>
  kc::parallel_for(4, [&](int i) { x[i] = nested[i][0]; });  // error: kc-host-memory one flat vector
  kc::parallel_for(4, [&](int i) { x[i] = nested.size(); });
  kc::parallel_for(4, [&](int i) { x[i] = rows[i].cells.size(); });  // error: kc-host-memory inside an array's element
  kc::parallel_for(4, [&](int i) { x[i] = laws[i]->at(0); });  // error: kc-host-memory leads to host memory
  kc::parallel_for(4, [&](int i) { x[i] = text[i]; });  // error: kc-host-memory 'text' is a std::basic_string
  kc::parallel_for(4, [&](int i) { x[i] = counted[i].copies; });  // error: kc-host-memory copy constructor
}

void pointers(kc::Array<float> x, float* one, const float* other, const Link* list, const Law& a, const Law& b, std::array<float (*)(float), 2> table) {
  kc::parallel_for(4, [=](int i) { *one = x[i]; });  // error: kc-shared-write 'one'
  kc::parallel_for(4, [=](int i) { x[i] = one[1]; });  // error: kc-host-memory unknown length
  kc::parallel_for(4, [=](int i) { x[i] = one == other; });
  kc::parallel_for(4, [=](int i) { for (auto* l = list; l; l = l->next) x[i] += l->value; });  // error: kc-host-memory link them by index
  kc::parallel_for(4, [&](int i) { x[i] = (i % 2 ? a : b).at(i); });  // error: kc-unsupported branch between the calls
  kc::parallel_for(4, [&](int i) { x[i] = i % 2 ? a.at(i) : b.at(i); });
  kc::parallel_for(4, [=](int i) { x[i] = table[i % 2](1); });  // error: kc-unsupported the same for the whole launch
  kc::parallel_for(4, [&](int i) { gain = a.at(i); });  // error: kc-shared-write 'gain'
  kc::parallel_for(4, [=](int i) { x[i] = per_thread; });  // error: kc-host-memory thread-local
  kc::parallel_for(4, [=](int i) { x[i] = first_argument(i); });
  kc::parallel_for(4, [=](int i) { x[i] = std::rand(); });  // error: kc-host-call kc::Rng
  kc::parallel_for(4, [=](int i) { x[i] = std::printf("a"); });  // error: kc-unsupported no result
  kc::parallel_for(4, [=](int) { std::printf("%p", nullptr); });  // error: kc-unsupported '%p'
}
