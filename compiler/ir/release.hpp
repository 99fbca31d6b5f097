// A built program works with the libkernelc of its own release only. The IR in it says which release that is.
#pragma once
#include <fmt/core.h>
#include <kernelc/version.hpp>

#include <string>
#include <string_view>

namespace kc::ir {

/// Starts embedded IR, and is followed by the release and a line break. To the parser it is a comment.
inline constexpr std::string_view release_prefix = "; kernelc ";

/// Patches of a release share its binary interface.
inline std::string release() { return fmt::format("{}.{}", KERNELC_VERSION_MAJOR, KERNELC_VERSION_MINOR); }

/// The release that wrote this embedded IR. Release 0.1 wrote no prefix.
inline std::string_view release_of(std::string_view text) {
  if (!text.starts_with(release_prefix)) return "0.1";
  return text.substr(release_prefix.size(), text.find('\n') - release_prefix.size());
}

}  // namespace kc::ir
