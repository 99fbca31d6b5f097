// A libFuzzer target. The reader either refuses a text, or gives a module that prints and reads back unchanged.
#include <cstdio>
#include <cstdlib>

#include "compiler/ir/text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace kc::ir;
  std::string printed;
  try {
    printed = print(parse({reinterpret_cast<const char*>(bytes), size}));
  } catch (const ParseError&) {
    return 0;
  }
  if (const std::string again = print(parse(printed)); again != printed) {
    std::fprintf(stderr, "this:\n%s\nreads back as:\n%s", printed.c_str(), again.c_str());
    std::abort();
  }
  return 0;
}
