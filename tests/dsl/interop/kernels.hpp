// The launches of these tests, apart so that the ordinary compiler can take the rest.
#pragma once
#include <kernelc/kernelc.hpp>

namespace kc::test {

/// a(i, j) += 10 * i + j
void add_position(Array<float, 2> a, const Options& options = {});

/// to[i] = from[i] + term, for each index of `from`.
void add(Array<int> to, Array<const int> from, int term, const Options& options = {});

/// For each i, sets a[i] to 1 and b[i] to 2, and then adds 10 times a[i] to b[i].
void write_both(Array<int> a, Array<int> b, const Options& options = {});

/// The greatest of each row, by std::ranges in the kernel.
Array<int> greatest_of_rows(Array<const int, 2> a);

}  // namespace kc::test
