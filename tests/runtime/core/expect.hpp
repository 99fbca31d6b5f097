// These programs test what only a whole process shows. Each passes if it ends with status 0 and has printed nothing.
#pragma once
#include <kernelc/kernelc.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>

#define EXPECT(...)       \
  ((__VA_ARGS__) ? void() \
                 : (std::fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #__VA_ARGS__), std::_Exit(1)))

/// Whether `work` throws an E whose message holds `part`.
template <class E>
bool throws(const auto& work, const std::string& part = "") {
  try {
    work();
  } catch (const E& error) {
    if (std::string(error.what()).find(part) != std::string::npos) return true;
    std::fprintf(stderr, "the message is: %s\n", error.what());
  }
  return false;
}

inline bool all_are(const kc::Array<const int>& values, int expected) {
  return values.to_vector() == std::vector<int>(values.size(), expected);
}

/// values = values * factor + term, which shows the order of its launches. With `extra`, it runs past the end.
inline void update(const kc::Array<int>& values, int factor, int term, const kc::Options& options = {}, int extra = 0) {
  kc::parallel_for(values.size() + extra, [=](int i) { values[i] = values[i] * factor + term; }, options);
}

inline kc::Array<int> copy_of(const kc::Array<const int>& values, const kc::Options& options = {}) {
  return kc::generate(values.size(), [=](int i) { return values[i]; }, options);
}
