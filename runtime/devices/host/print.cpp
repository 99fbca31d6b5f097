#include "runtime/devices/host/print.hpp"

#include <kernelc/errors.hpp>
#include <kernelc/print.hpp>

#include <cstdio>
#include <cstring>

#include "compiler/ir/print_format.hpp"

namespace kc {
namespace {

void write_out(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace

void runtime::print_from_kernel(const char* name, const ir::Bits* values) noexcept {
  write_out(ir::format_pieces(ir::split_print_name(name), values));
}

void detail::print_on_host(const char* format, const char* kinds, const std::uint64_t* values) {
  if (std::strchr(kinds, 'w')) throw Error("kc::print: print a 128-bit integer as two halves");
  try {
    write_out(ir::format_pieces(ir::split_format(format, kinds), values));
  } catch (const std::invalid_argument& error) {
    throw Error(std::string("kc::print: ") + error.what());
  }
}

}  // namespace kc
