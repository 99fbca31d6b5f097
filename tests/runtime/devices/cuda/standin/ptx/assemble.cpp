// From the text of a PTX module to a Program: its functions, labels, calls and jumps.
#include <fmt/core.h>

#include <cstring>
#include <ranges>

#include "tests/runtime/devices/cuda/standin/ptx/symbols.hpp"

namespace kc::standin::ptx {
namespace {

using Flow = Instruction::Flow;

/// Until the functions are joined, a jump's targets are numbers of labels.
struct Label {
  std::string_view function = {};
  int instruction = -1;
};

struct Function {
  std::vector<Variable> results, parameters;
  std::vector<Instruction> code;
  std::vector<std::string_view> callees;
  int start_label = -1;
  int call_register = -1;          ///< Says which of `return_labels` a lane goes back to.
  std::vector<int> return_labels;  ///< One for each call.
  int first = -1;                  ///< Its place in the program.
};

/// Copies each lane's parameters or results, which lie in local memory.
void copy_variables(const Warp& warp, Mask mask, const std::vector<Variable>& to, const std::vector<Variable>& from) {
  for_each_lane(mask, [&](int lane) {
    for (std::size_t i = 0; i < to.size(); ++i)
      std::memcpy(locate(warp, lane, to[i].address, to[i].size), locate(warp, lane, from.at(i).address, to[i].size),
                  to[i].size);
  });
}

class Assembler {
 public:
  Assembler(std::string_view text, std::string_view entry) : tokens_(text), entry_(entry) {}

  Program assemble() && {
    while (!tokens_.at_end()) read_top_level();
    if (!functions_.contains(entry_)) throw Error(fmt::format("the PTX has no kernel '{}'", entry_));
    place(entry_);
    for (Instruction& instruction : program_.code)
      for (int& target : instruction.targets) target = address_of(target);
    program_.start = functions_[entry_].first;
    program_.local_bytes = (program_.local_bytes + 15) / 16 * 16;
    return std::move(program_);
  }

 private:
  void read_top_level() {
    const std::string_view word = tokens_.take();
    if (word == ".visible" || word == ".extern" || word == ".weak" || word == ";") return;
    if (word == ".entry" || word == ".func") return read_function(word == ".entry");
    if (word == ".section") return tokens_.take(), tokens_.skip_braces();
    if (word != ".global" && word != ".const" && word != ".shared")
      throw Error(fmt::format("the executor does not know the directive '{}'", word));
    symbols_.declare_variable(word == ".shared" ? Space::Shared : Space::Constant);
  }

  std::vector<Variable> read_parameters(Space space) {
    std::vector<Variable> all;
    if (!tokens_.accept("(")) return all;
    for (; tokens_.accept(".param"); tokens_.accept(",")) all.push_back(symbols_.declare_variable(space));
    tokens_.expect(")");
    return all;
  }

  void read_function(bool is_kernel) {
    if (is_kernel && tokens_.peek() != entry_) {
      while (tokens_.peek() != "{") tokens_.take();
      return tokens_.skip_braces();
    }
    symbols_.start_function();
    symbols_.open_scope();
    const std::vector<Variable> results = read_parameters(Space::Local);
    name_ = tokens_.take();
    const std::vector<Variable> parameters = read_parameters(is_kernel ? Space::Parameter : Space::Local);
    const auto [function, is_new] = functions_.try_emplace(name_);
    current_ = &function->second;
    if (is_new) *current_ = {results, parameters, {}, {}, new_label(), symbols_.new_register(), {}};
    // Calls that came before the body use the places of the first declaration.
    for (const auto& [own, first] : {std::pair(&results, &current_->results), {&parameters, &current_->parameters}})
      for (std::size_t i = 0; i < own->size(); ++i)
        symbols_.add({(*own)[i].name, first->at(i).address, (*own)[i].size});
    for (std::size_t i = 0; is_kernel && i < parameters.size(); ++i)
      program_.parameters.push_back({parameters[i].address - window_of(Space::Parameter), parameters[i].size});
    while (tokens_.peek() != "{" && tokens_.peek() != ";")
      if (tokens_.take() == ".maxntid") program_.most_threads = std::stoul(std::string(tokens_.take()));
    if (tokens_.peek() == "{") {
      label_numbers_.clear();
      define(current_->start_label);
      read_block();
      add({.action = [](const Warp&, Mask) { throw Error("a thread ran past the end of its function"); }});
    }
    symbols_.close_scope();
  }

  void read_block() {
    tokens_.expect("{");
    symbols_.open_scope();
    while (!tokens_.accept("}")) tokens_.peek() == "{" ? read_block() : read_statement();
    symbols_.close_scope();
  }

  void read_statement() {
    if (tokens_.peek(1) == ":") {
      const std::string_view label = tokens_.take();
      tokens_.expect(":");
      if (!tokens_.accept(".branchtargets")) return define(label_named(label));
      do tables_[label].push_back(label_named(tokens_.take()));
      while (tokens_.accept(","));
    } else if (tokens_.accept(".reg")) {
      symbols_.declare_registers();
    } else if (tokens_.accept(".shared")) {
      symbols_.declare_variable(Space::Shared);
    } else if (tokens_.accept(".local") || tokens_.accept(".param")) {
      symbols_.declare_variable(Space::Local);
    } else if (tokens_.accept(".pragma")) {
      tokens_.take();
    } else {
      const std::string_view text = tokens_.statement();
      try {
        read_instruction({.text = std::string(text)});
      } catch (const Error& error) {
        throw Error(fmt::format("{}: {}", text, error.what()));
      }
    }
    tokens_.expect(";");
  }

  void read_instruction(Instruction instruction) {
    if (tokens_.accept("@")) {
      instruction.guard_value = !tokens_.accept("!");
      instruction.guard = symbols_.read_operand().registers.at(0);
    }
    Statement statement;
    for (const auto word : std::views::split(tokens_.take(), '.'))
      statement.modifiers.emplace_back(word.begin(), word.end());
    statement.name = statement.modifiers[0];
    statement.modifiers.erase(statement.modifiers.begin());
    if (statement.name == "call") return read_call(std::move(instruction));
    if (!read_jump(statement, instruction)) {
      for (; tokens_.peek() != ";"; tokens_.accept(",")) statement.operands.push_back(symbols_.read_operand());
      constexpr std::array decoders{decode_move, decode_access, decode_collective, decode_real, decode_integer};
      if (std::ranges::none_of(decoders, [&](auto decode) { return decode(statement, instruction); })) refuse();
    }
    if (!statement.modifiers.empty()) refuse();
    program_.has_barriers |= instruction.flow == Flow::Barrier;
    program_.has_fences |= statement.name == "membar" || statement.name == "fence";
    add(std::move(instruction));
  }

  /// A function's `ret` gets its targets when all the calls are known.
  bool read_jump(Statement& statement, Instruction& instruction) {
    if (statement.name == "bra") {
      instruction.targets = {label_named(tokens_.take())};
    } else if (statement.name == "brx" && statement.take("idx")) {
      instruction.operand = symbols_.read_operand().registers.at(0);
      tokens_.expect(",");
      instruction.targets = tables_.at(tokens_.take());
    } else if (statement.name == "ret") {
      instruction.operand = current_->call_register;
    } else if (statement.name == "trap") {
      instruction.action = [](const Warp&, Mask) { throw Error("a trap"); };
    } else if (statement.name != "exit") {
      return false;
    }
    statement.take("uni");
    const bool ends =
        statement.name == "exit" || statement.name == "trap" || (statement.name == "ret" && name_ == entry_);
    instruction.flow = ends ? Flow::Exit : Flow::Jump;
    return true;
  }

  std::vector<Variable> read_arguments() {
    std::vector<Variable> all;
    if (!tokens_.accept("(")) return all;
    for (; !tokens_.accept(")"); tokens_.accept(",")) all.push_back(symbols_.variable(tokens_.take()));
    tokens_.accept(",");
    return all;
  }

  void read_call(Instruction call) {
    const std::vector<Variable> results = read_arguments();
    const std::string_view name = tokens_.take();
    tokens_.accept(",");
    const std::vector<Variable> arguments = read_arguments();
    if (call.guard >= 0 || !functions_.contains(name)) refuse();
    if (name == "vprintf") {
      call.action = print_action(arguments.at(0).address, arguments.at(1).address);
      return add(std::move(call));
    }
    Function& callee = functions_[name];
    current_->callees.push_back(name);
    call.flow = Flow::Jump;
    call.targets = {callee.start_label};
    call.action = [=, parameters = callee.parameters, site = callee.return_labels.size(), to = callee.call_register](
                      const Warp& warp, Mask mask) {
      copy_variables(warp, mask, parameters, arguments);
      for_each_lane(mask, [&](int lane) { warp[to][lane] = site; });
    };
    add(std::move(call));
    define(callee.return_labels.emplace_back(new_label()));
    add({.action = [=, given = callee.results](const Warp& warp,
                                               Mask mask) { copy_variables(warp, mask, results, given); },
         .is_free = true});
  }

  void add(Instruction instruction) { current_->code.push_back(std::move(instruction)); }

  int new_label() {
    labels_.emplace_back();
    return static_cast<int>(labels_.size()) - 1;
  }

  int label_named(std::string_view name) {
    const auto [known, is_new] = label_numbers_.try_emplace(name);
    return is_new ? known->second = new_label() : known->second;
  }

  void define(int label) { labels_[label] = {name_, static_cast<int>(current_->code.size())}; }

  int address_of(int label) const {
    if (labels_[label].instruction < 0) throw Error("the PTX jumps to a label or a function that it does not define");
    return std::max(functions_.at(labels_[label].function).first, 0) + labels_[label].instruction;
  }

  /// Appends the function to the program, after its callees.
  void place(std::string_view name) {
    constexpr int is_open = -2;
    Function& function = functions_.at(name);
    if (function.first == is_open) throw Error("the executor cannot run a recursive function");
    if (function.first >= 0) return;
    function.first = is_open;
    for (const std::string_view callee : function.callees) place(callee);
    function.first = static_cast<int>(program_.code.size());
    for (Instruction& instruction : function.code) {
      if (instruction.flow == Flow::Jump && instruction.targets.empty()) instruction.targets = function.return_labels;
      program_.code.push_back(std::move(instruction));
    }
  }

  Tokens tokens_;
  std::string_view entry_;
  Program program_;
  Symbols symbols_{tokens_, program_};
  std::map<std::string_view, Function> functions_;
  std::vector<Label> labels_;

  // Of the function that is being read.
  std::string_view name_;
  Function* current_ = nullptr;
  std::map<std::string_view, int> label_numbers_;
  std::map<std::string_view, std::vector<int>> tables_;
};

}  // namespace

Program assemble(std::string_view text, std::string_view entry) { return Assembler(text, entry).assemble(); }

}  // namespace kc::standin::ptx
