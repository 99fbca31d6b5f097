// C++ types as the IR sees them. Layout is always Clang's.
#pragma once
#include "compiler/frontend/clang.hpp"
#include "compiler/ir/function.hpp"

namespace kc::frontend {

/// The name in a declaration's KC_BUILTIN, or nothing.
llvm::StringRef builtin_name(const clang::Decl* declaration);

/// What a namespace, such as {"kc", "detail"}, declares by that name. Nothing if there is no such namespace.
clang::DeclContextLookupResult look_up(const clang::ASTContext& context, llvm::ArrayRef<const char*> path,
                                       llvm::StringRef name);

struct ArrayType {
  clang::QualType element;
  int rank;
};

/// If `type` is a kc::Array, or a reference to one.
std::optional<ArrayType> as_kc_array(clang::QualType type);

/// Whether it is `a[...]` or `a(...)` on a kc::Array. False for null.
bool is_lookup(const clang::CXXOperatorCallExpr* call);

/// Whether it is an Array, a part of one, or the count of a shared_ptr. Kernels count no references, so they copy these
/// like plain data.
bool is_view_class(const clang::CXXRecordDecl* record);

/// Whether it is a standard container or string, whose elements are on the heap.
bool is_heap_container(const clang::CXXRecordDecl* record);

/// Why a kernel cannot use such a container. It follows the container's name.
std::string heap_container_refusal(const clang::CXXRecordDecl* record);

bool is_std(const clang::CXXRecordDecl* record, llvm::StringRef name);

/// The type of each part of a _Complex. Any other type is its own.
clang::QualType element_of(clang::QualType type);

/// How a number is held that the IR has no type for.
enum class Soft : std::uint8_t {
  No,
  Half,      ///< _Float16, as the float of the same value.
  Int128,    ///< Two words, the low one first.
  Extended,  ///< long double, as its 80 bits in two such words.
};

/// A direct base or field of a class.
struct Member {
  clang::QualType type;
  std::int64_t offset;            ///< In bytes. For a bit-field, that of the class.
  const clang::FieldDecl* field;  ///< Null for a base.
};

class TypeModel {
 public:
  explicit TypeModel(clang::ASTContext& context) : context_(context) {}

  /// Whether values of the type live in memory. All others are held as their parts.
  static bool is_aggregate(clang::QualType type) {
    return type->isRecordType() || type->isArrayType() || is_simd(type);
  }

  /// Whether it is a vector of the compiler's extensions, such as __m128.
  static bool is_simd(clang::QualType type) { return type->isVectorType() && !type->isExtVectorBoolType(); }

  /// For such a vector, the array of its lanes. Any other type is itself.
  clang::QualType as_lanes(clang::QualType type) const;

  static bool is_signed(clang::QualType type) {
    return type->isSignedIntegerOrEnumerationType() || type->isMemberDataPointerType();
  }

  /// Whether its parts are those of an Address.
  static bool is_pointer(clang::QualType type) {
    return type->isPointerType() || type->isReferenceType() || type->isNullPtrType() ||
           type->isMemberFunctionPointerType();
  }

  Soft soft(clang::QualType type) const;
  bool is_wide(clang::QualType type) const { return soft(type) == Soft::Int128 || soft(type) == Soft::Extended; }

  /// One for a number or two if it is wide, twice that for a _Complex, four for a pointer, and none for void or an
  /// aggregate.
  ir::Types parts(clang::QualType type) const;
  ir::Type scalar(clang::QualType type) const { return parts(type)[0]; }

  /// Whether the IR can hold a value of this type, which is not an aggregate.
  bool is_supported(clang::QualType type) const;

  /// 1 for void, as in GNU pointer arithmetic.
  std::int64_t size(clang::QualType type) const;
  std::int64_t alignment(clang::QualType type) const;
  std::int64_t offset(const clang::FieldDecl* field) const;
  std::int64_t offset(const clang::CXXRecordDecl* derived, const clang::CXXRecordDecl* base) const;

  /// Bases first. Of a union, the one member that holds data, or none if there are several.
  std::vector<Member> members(const clang::CXXRecordDecl* record) const;

  /// Whether the type, or any type inside it by value, satisfies `holds`.
  bool has_part(clang::QualType type, llvm::function_ref<bool(clang::QualType)> holds) const;
  bool holds_pointers(clang::QualType type) const;

  /// Whether destroying one does anything in a kernel, where views count no references.
  bool needs_destructor(clang::QualType type) const;

  std::string name(clang::QualType type) const;

 private:
  clang::ASTContext& context_;
};

/// A std::vector or a std::span. In a kernel both are a pointer and then a count.
struct Sequence {
  clang::QualType element;
  bool is_vector;
  std::int64_t offset;  ///< Of the pointer.
  std::int64_t length;  ///< Of a span whose type gives it. Otherwise -1.
};

std::optional<Sequence> as_sequence(const TypeModel& types, const clang::CXXRecordDecl* record);

}  // namespace kc::frontend
