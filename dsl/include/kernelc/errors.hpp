#pragma once
#include <kernelc/detail/config.hpp>

#include <stdexcept>

namespace kc {

struct KC_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An index, a slice or a pointer reached outside its array.
struct KC_API BoundsError : Error {
  using Error::Error;
};

/// Shapes disagree, or a launch is past a limit.
struct KC_API ShapeError : Error {
  using Error::Error;
};

/// An integer was divided by zero.
struct KC_API ArithmeticError : Error {
  using Error::Error;
};

/// An assertion failed in a kernel, or the standard library would have thrown there.
struct KC_API CheckError : Error {
  using Error::Error;
};

/// A device is missing, has failed, or is out of memory.
struct KC_API DeviceError : Error {
  using Error::Error;
};

/// A kernel could not be compiled for the values of its `Const`s.
struct KC_API CompileError : Error {
  using Error::Error;
};

}  // namespace kc
