// What kernels need and the IR has no operation for, in plain C++ that only the front end ever lowers.
//
// Where a kernel calls a C function or a builtin with no body, the function of that name in kc::detail::support stands
// in for it, so that namespace holds no other functions. The operators that call a routine find it in kc::detail::soft.
// A template in kc::detail::replacements stands in for the standard library's template of that name and those
// parameters.
#pragma once
#ifdef __KERNELC__
#include <kernelc/detail/support/bytes.hpp>
#include <kernelc/detail/support/complex.hpp>
#include <kernelc/detail/support/long_double_elementary.hpp>
#include <kernelc/detail/support/maths.hpp>
#include <kernelc/detail/support/shortcuts.hpp>
#include <kernelc/detail/support/sorts.hpp>
#endif
