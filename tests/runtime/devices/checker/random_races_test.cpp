// The race finder, which keeps two accesses of each element, against a comparison of every access with every other.
#include <random>

#include "tests/runtime/devices/checker/support.hpp"

using namespace kc::test;

namespace {

enum Use : int { none, read_it, update_it, write_it };
constexpr std::array verbs{"", "reads it", "updates it atomically", "writes it"};

struct Step {
  Use use;
  int element;
};

struct Access {
  Step step;
  int group, thread, barriers;

  bool races_with(const Access& other) const {
    return step.element == other.step.element && (step.use == write_it || step.use != other.step.use) &&
           (group != other.group || (thread != other.thread && barriers == other.barriers));
  }

  std::string text() const { return "launch index (" + std::to_string(thread) + ") " + verbs[step.use]; }
};

/// What the threads of a launch will do. After each step, a group may wait at a barrier.
struct Script {
  kc::Array<Step, 3> steps;  ///< By group, step and thread.
  kc::Array<bool, 2> waits;
  std::vector<Access> accesses;
};

constexpr int most_elements = 80;

/// With few elements, or each group keeping to its own, an element has a long history before any race.
Script random_script(std::mt19937& random, int size) {
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  const int groups = 1 + below(4), length = 1 + below(10), elements = below(2) ? 1 + below(3) : 8 + below(40);
  const int rarity = 1 + below(groups * size), apart = below(2), writes = below(2);
  const auto some_use = [&] { return static_cast<Use>(writes ? 1 + below(5) % 3 : 1 + below(2)); };
  Script script{kc::Array<Step, 3>(groups, length, size), kc::Array<bool, 2>(groups, length), {}};
  for (int group = 0; group < groups; ++group) {
    for (int k = 0, barriers = 0; k < length; ++k) {
      const int base = apart && below(2 * length) ? group * 4 : 0;
      const Step common{some_use(), base + below(elements)};
      const bool is_run = below(groups * length) == 0, is_alike = below(2);
      for (int own = 0; own < size; ++own) {
        Step step{common.use, common.element + own};
        if (!is_run) step = {below(rarity) ? none : is_alike ? common.use : some_use(), base + below(elements)};
        script.steps(group, k, own) = step;
        if (step.use != none) script.accesses.push_back({step, group, group * size + own, barriers});
      }
      script.waits(group, k) = below(4) != 0;
      barriers += script.waits(group, k);
    }
  }
  return script;
}

template <int size>
std::string finding_for(const Script& script) {
  const kc::Array<int> a(most_elements), out(script.steps.extent(0) * size);
  const auto perform = [=, steps = script.steps, waits = script.waits](kc::Thread<1> t) {
    for (int k = 0; k < steps.extent(1); ++k) {
      const Step step = steps(t.group(0), k, t.local(0));
      if (step.use == read_it) out[t.global(0)] = a[step.element];
      if (step.use == update_it) kc::atomic_add(a[step.element], 1);
      if (step.use == write_it) a[step.element] = k;
      if (waits(t.group(0), k)) t.sync();
    }
  };
  return finding_of([&] { kc::parallel_groups(script.steps.extent(0), size, perform, {.name = "script"}); });
}

}  // namespace

TEMPLATE_TEST_CASE_SIG("a race is found if there is one, and the two accesses that it names do race", "[found]",
                       ((int size), size), 1, 3, 12) {
  constexpr int scripts = 2000;
  int racy = 0;
  for (int seed = 0; seed < scripts; ++seed) {
    std::mt19937 random(seed);
    const Script script = random_script(random, size);
    const std::string finding = finding_for<size>(script);
    bool has_race = false, names_one = false;
    for (const Access& a : script.accesses) {
      for (const Access& b : script.accesses) {
        if (!a.races_with(b)) continue;
        has_race = true;
        names_one = names_one || finding.find("element " + std::to_string(a.step.element) +
                                              " of 'a' in kernel 'script': " + a.text() + " here, and " + b.text()) !=
                                     std::string::npos;
      }
    }
    CAPTURE(seed, finding);
    REQUIRE((has_race ? names_one : finding.empty()));
    racy += has_race;
  }
  CHECK(racy > scripts / 5);
  CHECK(racy < scripts * 4 / 5);
}
