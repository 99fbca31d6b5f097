// The start of a .npy file: a magic string, a version, and a Python dictionary that describes the data.
#pragma once
#include <kernelc/detail/config.hpp>
#include <kernelc/detail/number_type.hpp>

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace kc::runtime::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

/// What is wrong with a file, without its name.
struct Flaw : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Header {
  detail::NumberType type;
  bool is_big_endian, is_fortran;
  std::vector<Index> shape;
};

/// Reads the dictionary. Throws a Flaw.
Header parse_header(std::string_view text);

/// All that comes before row-major, little-endian data, byte for byte as NumPy writes it.
std::string make_header(detail::NumberType type, std::span<const Index> shape);

/// As in "float32".
std::string name_of(detail::NumberType type);

/// As in "(3,)".
std::string tuple_of(std::span<const Index> shape);

}  // namespace kc::runtime::npy
