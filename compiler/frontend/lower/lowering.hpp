// Lowers one C++ function. Every variable starts in private memory with Clang's layout; promote_memory frees it.
#pragma once
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/lower/kernel.hpp"
#include "compiler/ir/rewriter.hpp"

namespace kc::frontend {

using ir::Node;
using ir::Op;
using ir::Values;
using llvm::SaveAndRestore;

inline Values joined(llvm::ArrayRef<Values> lists) {
  Values all;
  for (const Values& list : lists) llvm::append_range(all, list);
  return all;
}

/// A pointer, a reference or a glvalue: an object, a byte offset in it, and the bytes [low, high) that it may reach.
struct Address {
  Node *object, *offset, *low, *high;

  static Address from(const Values& parts) { return {parts[0], parts[1], parts[2], parts[3]}; }
  Values parts() const { return {object, offset, low, high}; }
};

/// An empty function. It takes where to put an aggregate result, then `this`, then the parts of each parameter, or
/// the address of a copy if that is an aggregate.
ir::Function declare_function(const TypeModel& types, const clang::FunctionDecl* function);

/// The `a.f` that names the function of a direct call, as in `a.f()` or `(*a.f)()`.
const clang::MemberExpr* member_access(const clang::Expr* callee);

/// The value of the C function `name` of floats or doubles, if it is an operation of the IR.
Node* emit_maths(ir::Builder& b, llvm::StringRef name, const std::function<Values()>& operands, ir::Type type);

class FunctionLowering {
 public:
  FunctionLowering(KernelLowering& kernel, const clang::FunctionDecl* function, ir::Function& code)
      : kernel_(kernel), context_(kernel.context), types_(kernel.types), function_(function), b_(code) {}

  void lower();

  /// Writes a body that only faults.
  void lower_as_fault(const std::string& text);
  llvm::ArrayRef<Lifetime> lifetimes() const { return lifetimes_; }

 private:
  using Expr = clang::Expr;
  using QualType = clang::QualType;

  /// Where an aggregate prvalue is to be built. Null for any other expression.
  using Destination = const Address*;

  // statements.cpp
  struct Cleanup {
    Address object;
    QualType type;
    Node* flag = nullptr;  ///< An object that says whether it was built, if that depends on a branch.
    bool outlives_expression = false;
  };
  struct Jump {
    Node* label = nullptr;
    std::size_t cleanups = 0;
  };
  void bind_parameters();
  void statement(const clang::Stmt* s);
  void lower_assembly(const clang::GCCAsmStmt* s);
  void scoped(llvm::function_ref<void()> body);
  void run_cleanups(std::size_t down_to, const Node* spared = nullptr);
  void jump(const Jump& to);
  void lower_declaration(const clang::Decl* declaration);
  void declare(const clang::VarDecl* variable);
  void declare_static(const clang::VarDecl* variable);
  void lower_if(const clang::IfStmt* s);
  void lower_loop(const clang::VarDecl* variable, const Expr* test, llvm::function_ref<void()> body, const Expr* step,
                  const Expr* test_after = nullptr);
  void lower_switch(const clang::SwitchStmt* s);
  void lower_return(const clang::ReturnStmt* s);

  // expressions.cpp
  /// The address of a glvalue, the parts of a scalar, or nothing for void and for an aggregate, which goes to `target`.
  Values evaluate(const Expr* e, Destination target = nullptr);
  Values dispatch(const Expr* e, Destination target);
  Values lower_value(const Expr* e);
  Values lower_statement_expression(const clang::StmtExpr* e, Destination target);
  Address address(const Expr* e);
  Node* scalar(const Expr* e) { return evaluate(e)[0]; }
  const clang::FieldDecl* bit_field_of(const Expr* glvalue);
  Values read(const Expr* glvalue);
  void write(const Expr* glvalue, const Address& at, const Values& value);
  void discard(const Expr* e);
  void keep_effects(const Expr* e);
  void with_temporaries(llvm::function_ref<void()> body);
  Values full_expression(const Expr* e, Destination target);
  Values conditional(const Expr* test, const ir::Types& results, llvm::function_ref<Values(bool)> arm);
  Values lower_conditional(const clang::AbstractConditionalOperator* e, Destination target);
  Values lower_cast(const clang::CastExpr* e, Destination target);
  Address lower_name(const clang::DeclRefExpr* e);
  Address lower_member(const clang::MemberExpr* e);
  Address lower_subscript(const clang::ArraySubscriptExpr* e, bool is_checked);
  Address address_of(const Expr* e);
  Address dereference(const Expr* pointer);
  Address this_address();
  ir::Types parts_of(const Expr* e) const;
  void locate(clang::SourceLocation at, const Expr* subject = nullptr);
  std::string subject_text(const Expr* subject) const;
  void refuse(Mistake mistake);
  void refuse(std::string message) { refuse({Diagnostic::Unsupported, std::move(message)}); }
  Values refuse(const Expr* e, std::string message, Diagnostic diagnostic = Diagnostic::Unsupported);
  Values refuse_unknown(const Expr* e);
  Values refuse_type(QualType type);

  // arithmetic.cpp
  Values lower_unary(const clang::UnaryOperator* e);
  Values lower_binary(const clang::BinaryOperator* e, Destination target);
  Values lower_compound_assignment(const clang::CompoundAssignOperator* e);
  Values operate(clang::BinaryOperatorKind kind, const Values& a, QualType a_type, const Values& b, QualType b_type);
  Node* operate_on_numbers(clang::BinaryOperatorKind kind, Node* a, Node* b, bool is_signed);
  Values operate_on_complex(clang::BinaryOperatorKind kind, const Values& a, const Values& b, QualType element);
  Node* compare(clang::BinaryOperatorKind kind, Node* a, Node* b, bool is_signed);
  Node* distance(const Address& a, const Address& b);
  Values convert(const Values& value, QualType from, QualType to);
  Values factors(const Expr* e, const clang::BinaryOperator* sum);

  // soft_numbers.cpp
  Values call_soft(llvm::StringRef name, llvm::ArrayRef<Values> operands);
  void leave_unrounded(const Expr* operand);
  Values evaluate_half(const Expr* e);
  Values negated(const Values& x, QualType type);
  Values operate_on_extended(clang::BinaryOperatorKind kind, const Values& a, const Values& b);
  Values operate_on_int128(clang::BinaryOperatorKind kind, const Values& a, const Values& b, QualType type);
  Values convert_to_half(const Values& value, QualType from);
  Values convert_wide(const Values& value, QualType from, QualType to);
  Values as_stored(Values value, QualType type);
  Node* load_part(const Address& at, QualType type, int part);

  // objects.cpp
  Address allocate(QualType type, const std::string& name = {});
  Address temporary(const Expr* prvalue, bool outlives_expression = false);
  Address moved(const Address& a, Node* bytes);
  Address moved(const Address& a, std::int64_t bytes) { return moved(a, b_.i64(bytes)); }
  Values position_and_limit(const Address& pointer, QualType type);
  Address checked(const Address& pointer, QualType type);
  Address field_address(const Address& object, const clang::FieldDecl* field);
  Values load(const Address& at, QualType type, const clang::FieldDecl* field = nullptr);
  void store(const Address& at, QualType type, const Values& value, const clang::FieldDecl* field = nullptr);
  void for_each_element(QualType array, llvm::function_ref<void(Node* index, Node* offset)> visit,
                        std::int64_t first = 0);
  void copy(const Address& to, const Address& from, QualType type, const clang::FieldDecl* field = nullptr);
  Values zero_parts(QualType type);
  void zero(const Address& at, QualType type, const clang::FieldDecl* field = nullptr);
  void destroy(const Address& at, QualType type);
  void destroy_members(const Address& at, const clang::CXXRecordDecl* record);

  // variable_arrays.cpp
  void evaluate_bounds(QualType type);
  void evaluate_parameter_bounds(const clang::ParmVarDecl* parameter);
  Node* bound_of(const clang::VariableArrayType* array);
  Node* size_in_bytes(QualType type);
  Values lower_sizeof(const clang::UnaryExprOrTypeTraitExpr* e);

  // initialisers.cpp
  void build(const Expr* e, const Address& at);
  void initialise(const Address& at, QualType type, const Expr* e, const clang::FieldDecl* field = nullptr);
  void lower_list(const Expr* e, llvm::ArrayRef<Expr*> items, const Expr* filler, const clang::FieldDecl* union_field,
                  const Address& at);
  void lower_string(const clang::StringLiteral* text, QualType array, const Address& at);
  void lower_closure(const clang::LambdaExpr* e, const Address& at);
  void lower_array_copy(const clang::ArrayInitLoopExpr* e, const Address& at);
  void lower_construction(const clang::CXXConstructExpr* e, const Address& at);
  void lower_initializer_list(const clang::CXXStdInitializerListExpr* e, const Address& at);
  void lower_member_initialisers(const clang::CXXConstructorDecl* constructor);
  Values lower_new(const clang::CXXNewExpr* e);

  // constants.cpp
  Values constant_parts(const clang::APValue& value, QualType type);
  Address constant_object(const void* identity, const std::string& name, const clang::APValue& value, QualType type);
  Address constant_place(const void* identity, QualType type);
  Node* constant_storage(const std::string& name, std::int64_t size, std::uint64_t alignment);
  void store_constant(const Address& at, const clang::APValue& value, QualType type);
  std::optional<Address> computed_constant(const clang::VarDecl* variable);
  Address global_address(const clang::ValueDecl* declaration);
  Address string_address(const clang::StringLiteral* e);
  Address global_bytes(const void* identity, const std::string& name, llvm::function_ref<std::string()> bytes);
  Values place_constant(const clang::APValue& value, QualType type, Destination target);
  Values lower_constant(const Expr* e, Destination target);

  // calls.cpp
  /// A call that may be to a builtin. lower_call evaluates each argument exactly once, even if the builtin ignores it,
  /// unless the builtin calls leave_unevaluated().
  struct BuiltinCall {
    const clang::CallExpr* e;
    std::optional<std::vector<Values>> operands{};
    void leave_unevaluated() { operands.emplace(); }
  };
  const std::vector<Values>& operands(BuiltinCall& call);
  Values all_operands(BuiltinCall& call) { return joined(operands(call)); }
  Values lower_call(const clang::CallExpr* e, Destination target);
  Values lower_indirect_call(const clang::CallExpr* e, Destination target);
  void lower_invoker(const clang::CXXMethodDecl* invoker);
  Values arguments(llvm::ArrayRef<const Expr*> expressions);
  Values invoke(const clang::FunctionDecl* callee, Values arguments, Destination target = nullptr);
  Values write_inline(const ir::Function& code, const Values& arguments);
  Values invoke_for_address(const clang::FunctionDecl* accessor, const Values& arguments);
  bool refuse_callee(const clang::FunctionDecl* callee, const Expr* object);
  Address function_address(const clang::FunctionDecl* function);
  const clang::FunctionDecl* support_function(llvm::StringRef name, const char* space = "support") const;
  bool is_imported(const clang::FunctionDecl* callee) const;
  void lower_without_body();

  // callees.cpp
  bool is_virtual_call(const clang::CallExpr* e, const Expr* object) const;
  Values invoke_virtual(const clang::CXXMethodDecl* method, const Values& arguments, Destination target);
  void store_class_tags(const clang::CXXRecordDecl* record);

  // containers.cpp
  bool refuse_container(const clang::CXXMethodDecl* method, const Expr* object);
  Node* count_of(const Address& pointer, const Sequence& sequence);
  std::optional<Values> lower_sequence_method(const clang::CXXMethodDecl* method, const Values& arguments,
                                              bool is_addressed);
  std::optional<Address> vector_end(const Address& object, const clang::FieldDecl* field);
  const clang::FunctionDecl* replacement_of(const clang::FunctionDecl* callee) const;

  // error_paths.cpp
  void statements(llvm::ArrayRef<const clang::Stmt*> all);
  /// If the last of these must fail, writes one fault in place of them all, and returns true.
  bool lower_error_path(llvm::ArrayRef<const clang::Stmt*> path);

  // simd.cpp and x86_builtins.cpp. A vector of the compiler's extensions lives in memory, like an array.
  std::optional<Values> lower_simd(const Expr* e, Destination target);
  Values compute_lanes(const Expr* e);
  Values lower_simd_operator(const clang::BinaryOperator* e, const std::function<Values()>& left_side);
  std::vector<Address> lane_places(const Expr* e);
  Values reinterpret_lanes(const Values& lanes, const ir::Types& types);
  ir::Types lane_types(QualType type) const;
  Values lanes_of(const Expr* e);
  Values load_lanes(const Address& at, QualType type);
  void store_lanes(const Address& at, const Values& lanes);
  bool lower_simd_instruction(const clang::GCCAsmStmt* s, llvm::StringRef text);
  std::optional<Values> lower_simd_builtin(BuiltinCall& call, llvm::StringRef name, Destination target);

  // printing.cpp
  Values lower_print(BuiltinCall& call);
  Values lower_printf(BuiltinCall& call, llvm::StringRef name);

  // builtins.cpp and library_builtins.cpp
  std::optional<Values> lower_kc_builtin(BuiltinCall& call, const clang::FunctionDecl* callee, Destination target);
  Values lower_atomic(BuiltinCall& call, llvm::StringRef name);
  Values lower_exchange(BuiltinCall& call, llvm::StringRef name, Destination target);
  Values lower_mark(BuiltinCall& call, const clang::FunctionDecl* callee);
  std::optional<Values> narrow_index(const Expr* e, QualType to);
  Address handle_address(const Address& handle);
  std::optional<Values> lower_library_builtin(BuiltinCall& call, const clang::FunctionDecl* callee, Destination target);
  std::optional<Values> lower_compiler_builtin(BuiltinCall& call, llvm::StringRef name);
  std::optional<Values> lower_maths(BuiltinCall& call, llvm::StringRef name);
  std::optional<Values> lower_extended_maths(BuiltinCall& call, llvm::StringRef name);
  std::optional<Values> lower_float_test(BuiltinCall& call, llvm::StringRef name);
  std::optional<Values> lower_bits(BuiltinCall& call, llvm::StringRef name);
  std::optional<Values> lower_checked_arithmetic(BuiltinCall& call, llvm::StringRef name);
  Values lower_memory_copy(BuiltinCall& call);
  Values lower_memory_fill(BuiltinCall& call);
  Values fail(ir::Fault fault, const std::string& text);

  KernelLowering& kernel_;
  clang::ASTContext& context_;
  const TypeModel& types_;
  const clang::FunctionDecl* function_;
  ir::Builder b_;

  std::optional<Address> result_, self_;
  std::optional<Address> being_built_;  ///< What `this` is in a default member initialiser.
  std::optional<Address> aggregate_;    ///< The aggregate whose braced list is being lowered.
  llvm::DenseMap<const clang::ValueDecl*, Address> variables_;
  llvm::DenseMap<const clang::ValueDecl*, Values> fixed_;  ///< Constants, and const long doubles, which may fold.
  llvm::DenseMap<const clang::ValueDecl*, clang::FieldDecl*> captures_;
  clang::FieldDecl* captured_this_ = nullptr;
  llvm::DenseMap<const clang::OpaqueValueExpr*, Values> opaque_;
  llvm::DenseMap<const Expr*, Address> bounds_;     ///< Where each bound of a variable-length array is kept.
  llvm::DenseMap<const void*, Address> constants_;  ///< Those being built, which may point to themselves.
  std::map<std::string, Node*> constant_storage_;   ///< By name.
  llvm::DenseSet<const Expr*> unrounded_;           ///< Operators on _Float16 whose results go on in float.
  Node* array_index_ = nullptr;
  clang::SourceLocation last_place_;   ///< Also in a library.
  bool returns_address_ = false;       ///< See invoke_for_address.
  const Expr* addressed_ = nullptr;    ///< The expression whose address was last taken.
  const Expr* discarded_ = nullptr;    ///< The expression whose value was last thrown away.
  const Expr* aligned_ = nullptr;      ///< A cast of a pointer to an integer, of which only the lowest bits are used.
  const Expr* default_use_ = nullptr;  ///< The outermost use of a default argument or initialiser, for __builtin_LINE.

  std::vector<Lifetime> lifetimes_;
  std::vector<Cleanup> cleanups_;
  Jump break_, continue_;
  Node* return_ = nullptr;         ///< The block that a return leaves.
  std::size_t storage_depth_ = 0;  ///< Objects are made outside the branches of the statement that they belong to.
  int condition_depth_ = 0;
};

}  // namespace kc::frontend
