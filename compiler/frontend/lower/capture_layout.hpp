// What lies where in the host objects that a kernel reads.
#pragma once
#include "compiler/analysis/constant_range.hpp"
#include "compiler/frontend/lower/types.hpp"
#include "compiler/ir/module.hpp"

namespace kc::frontend {

struct HostField {
  enum class Category : std::uint8_t {
    Data,        ///< A number, or an array or union of plain data.
    ViewOffset,  ///< A handle's offset, which a launch folds into the buffer's address.
    Buffer,
    Reference,  ///< Or a captured `this`: followed at each launch.
    Pointer,    ///< Leads to memory of unknown extent, which no launch can copy.
  };

  Category form;
  ir::Role role;
  std::string name;
  clang::QualType type;  ///< For a buffer, its Array.
  analysis::Interval bytes;
  clang::SourceLocation declared;
  std::optional<std::int64_t> flag{};  ///< See ir::Argument.
};

/// The fields of an object of `type` that the user knows as `name`, in the order of their offsets.
std::vector<HostField> host_fields(const clang::ASTContext& context, const TypeModel& types, clang::QualType type,
                                   const std::string& name);

}  // namespace kc::frontend
