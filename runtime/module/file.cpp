#include "runtime/module/file.hpp"

#include <fmt/core.h>

#include "compiler/ir/bytes.hpp"
#include "runtime/cache/disk_cache.hpp"

namespace kc::runtime {
namespace {

using Element = Module::Element;

/// As in PNG, a transfer as text spoils it.
constexpr std::string_view magic = "\x89KCM\r\n\x1a\n";
constexpr std::size_t checksum_offset = 20;
constexpr std::string_view kernel_tag = "KERN", function_tag = "FUNC";

/// Of all but the checksum itself.
std::string checksum_of(std::string_view file) {
  const Digest digest = digest_of(file.substr(0, checksum_offset), file.substr(ModuleFile::header_size));
  return {digest.begin(), digest.end()};
}

using ir::ByteReader, ir::ByteWriter;

void write_type(ByteWriter& out, const Module::Type& value) {
  for (const std::size_t part : {static_cast<std::size_t>(value.element.kind), value.element.size,
                                 static_cast<std::size_t>(value.rank), static_cast<std::size_t>(value.is_const)})
    out.number(part);
}

Module::Type read_type(ByteReader& in) {
  const Module::Type value{{in.below<Element::Kind>(static_cast<int>(Element::Kind::Struct) + 1), in.below(1U << 31)},
                           in.below<int>(7),
                           in.flag()};
  if (value.element == Element() ? value.rank != 0 : !is_possible(value.element))
    ModuleFile::refuse_as_damaged("it names a type that does not exist");
  return value;
}

void write_section(ByteWriter& out, std::string_view tag, std::uint32_t version, std::string_view contents) {
  out.bytes += tag;
  out.number(version, 4);
  out.text(contents);
}

[[noreturn]] void refuse_as_newer(const std::string& what) {
  throw ModuleError(fmt::format("is from a newer kernelc: {}", what));
}

std::string function_bytes(const ModuleFile::StoredFunction& function) {
  ByteWriter out;
  out.text(function.signature.name);
  out.list(function.signature.parameters, [&](const Module::Parameter& parameter) {
    out.text(parameter.name);
    write_type(out, parameter.type);
    out.number(parameter.is_baked);
  });
  write_type(out, function.signature.result);
  out.number(function.takes_options);
  out.list(function.kernels, [&](std::size_t kernel) { out.number(kernel); });
  out.text(function.code);
  return out.bytes;
}

ModuleFile::StoredFunction read_function(ByteReader& in, std::size_t kernels) {
  ModuleFile::StoredFunction function;
  function.signature.name = in.text();
  in.list(function.signature.parameters, [&] { return Module::Parameter{in.text(), read_type(in), in.flag()}; });
  function.signature.result = read_type(in);
  function.takes_options = in.flag();
  in.list(function.kernels, [&] { return in.below(kernels); });
  function.code = in.text();
  return function;
}

}  // namespace

bool is_possible(Element element) {
  using enum Element::Kind;
  const auto [kind, size] = element;
  if (kind == Void || kind == Struct) return kind == Struct && size > 0;
  const std::size_t least = kind == Complex ? 8 : kind == Float || kind == BFloat ? 2 : 1;
  const std::size_t most = kind == Complex ? 16 : kind == Bool || kind == BFloat ? least : 8;
  return std::has_single_bit(size) && size >= least && size <= most;
}

void ModuleFile::refuse_as_damaged(std::string_view why) { throw ModuleError(fmt::format("is damaged: {}", why)); }

std::string ModuleFile::write() const {
  ByteWriter sections, out{std::string(magic)};
  for (const StoredKernel& kernel : kernels) write_section(sections, kernel_tag, ir_version, kernel.code);
  for (const StoredFunction& function : functions)
    write_section(sections, function_tag, ir_version, function_bytes(function));
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    for (const PrebuiltCode& code : kernels[i].prebuilt) {
      ByteWriter contents;
      contents.number(i);
      write_section(sections, code.tag, code.version, contents.bytes + code.bytes);
    }
  }
  if (sections.bytes.size() > max_size - header_size) throw ModuleError("the module would be past the limit of 1 GiB");
  out.number(format_version, 4);
  out.number(header_size + sections.bytes.size());
  out.bytes.resize(header_size);
  out.bytes += sections.bytes;
  return out.bytes.replace(checksum_offset, header_size - checksum_offset, checksum_of(out.bytes));
}

std::size_t ModuleFile::size_in(std::string_view header) {
  if (header.empty()) throw ModuleError("is empty");
  if (!magic.starts_with(header.substr(0, magic.size()))) throw ModuleError("is not a kernelc module");
  if (header.size() < header_size) throw ModuleError("is cut short, within its header");
  ByteReader in{header.substr(magic.size())};
  const std::uint64_t version = in.number(4), size = in.number();
  if (version > format_version)
    refuse_as_newer(fmt::format("its format has version {}, and this one reads up to {}", version, format_version));
  if (version == 0 || size < header_size) refuse_as_damaged("its header is impossible");
  if (size > max_size) refuse_as_damaged(fmt::format("it claims {} bytes, and the limit is 1 GiB", size));
  return size;
}

ModuleFile ModuleFile::read(std::string_view bytes) try {
  const std::size_t size = size_in(bytes);
  if (bytes.size() < size)
    throw ModuleError(fmt::format("is cut short: it has {} of its {} bytes", bytes.size(), size));
  if (bytes.size() > size) refuse_as_damaged(fmt::format("it goes on past its {} bytes", size));
  if (bytes.substr(checksum_offset, header_size - checksum_offset) != checksum_of(bytes))
    refuse_as_damaged("its checksum does not match");
  ModuleFile file;
  for (ByteReader sections{bytes.substr(header_size)}; !sections.rest.empty();) {
    const std::string_view tag = sections.take(4);
    const std::uint64_t version = sections.number(4);
    ByteReader in{sections.take(sections.number())};
    if (tag == kernel_tag || tag == function_tag) {
      if (version > ir_version)
        refuse_as_newer(fmt::format("its IR has version {}, and this one reads up to {}", version, ir_version));
      if (tag == kernel_tag) {
        file.kernels.push_back({std::string(in.take(in.rest.size()))});
      } else {
        file.functions.push_back(read_function(in, file.kernels.size()));
      }
    } else if (tag[0] >= 'a' && tag[0] <= 'z') {
      // A device's code starts with the number of its kernel. Any other optional section is passed over.
      if (in.rest.size() < sizeof(std::uint64_t)) continue;
      if (const std::uint64_t kernel = in.number(); kernel < file.kernels.size())
        file.kernels[kernel].prebuilt.push_back(
            {std::string(tag), static_cast<std::uint32_t>(version), std::string(in.rest)});
      continue;
    } else {
      refuse_as_newer("it needs a kind of section that this one does not know");
    }
    if (!in.rest.empty()) refuse_as_damaged("a section is longer than what it holds");
  }
  return file;
} catch (const ir::BadBytes& error) {
  refuse_as_damaged(error.what());
}

}  // namespace kc::runtime
