#pragma once
#include <string>

namespace kc::test {

/// Statements that declare random structs, initialise objects of them in every form, and add up their members in `w`.
/// Each `$I` in the text is for the caller to replace with an int.
std::string random_aggregates(unsigned seed);

}  // namespace kc::test
