#include "compiler/autodiff/memory.hpp"

#include "compiler/autodiff/rules.hpp"

namespace kc::autodiff {

using namespace ir;
using enum Op;

namespace {

Node* allocate(Builder& b, std::int64_t bytes, Op kind = Private) { return b.emit(kind, Type::Ptr, {b.i64(bytes)}, 8); }

Node* offset_of(Builder& b, Node* index, std::int64_t count, Type type) {
  return b.mul(b.emit(AssumeIndex, Type::I64, {index, b.i64(count)}), b.i64(size_of(type)));
}

}  // namespace

Shadow Shadow::make(Builder& b, const Activity& activity, const Node& object, std::span<const std::int64_t> group) {
  const Activity::Object& source = activity.object(&object);
  const int scale = source.floats.is_wide() ? 2 : 1;
  const Type word = derivative_type(source.word);
  const std::int64_t words = (object.operand(0)->integer() * scale + size_of(word) - 1) / size_of(word);
  const Shadow shadow{allocate(b, words * size_of(word), object.op), scale, object.op == Shared};
  const auto clear = [&](Node* i) { b.store(shadow.object, offset_of(b, i, words, word), b.real(word, 0)); };
  if (object.op == Private) {
    b.repeat(b.i64(words), clear);
    return shadow;
  }
  const std::int64_t threads = std::accumulate(group.begin(), group.end(), std::int64_t{1}, std::multiplies());
  b.repeat(b.i64((words + threads - 1) / threads), [&](Node* round) {
    Node* i = b.add(b.mul(round, b.i64(threads)), b.position_in(group));
    b.when(b.compare(SLt, i, b.i64(words)), [&] { clear(i); });
  });
  b.emit(Barrier, Type::Void, {});
  return shadow;
}

Node* Shadow::load(Builder& b, Type type, Node* offset) const {
  return b.load(type, object, b.mul(offset, b.i64(scale)));
}
void Shadow::store(Builder& b, Node* offset, Node* derivative) const {
  b.store(object, b.mul(offset, b.i64(scale)), derivative);
}

void Shadow::add(Builder& b, Node* offset, Node* derivative) const {
  if (!is_added_to) return;
  if (!is_shared) return store(b, offset, b.add(load(b, derivative->type, offset), derivative));
  b.emit(AtomicAdd, derivative->type, {object, b.mul(offset, b.i64(scale)), derivative});
}

// Threads that store one value to one place must not all take its derivative.
Node* Shadow::take(Builder& b, Type type, Node* offset) const {
  if (is_cleared && is_shared) return b.emit(AtomicSwap, type, {object, b.mul(offset, b.i64(scale)), b.real(type, 0)});
  Node* derivative = load(b, type, offset);
  if (is_cleared) store(b, offset, b.real(type, 0));
  return derivative;
}

void Shadow::clear(Builder& b, Node* offset, int bytes) const {
  for (int part = 0; is_cleared && part < scale; ++part)
    b.store(object, b.add(b.mul(offset, b.i64(scale)), b.i64(part * bytes)), b.constant(integer_of_size(bytes), 0));
}

UndoLog::UndoLog(Builder& b, Node* entries, Node* first) : b_(b), entries_(entries), end_(allocate(b, 8)) {
  b.store(end_, b.i64(0), first);
}

// An entry is the offset, with the number of its target in the low 16 bits, and then the changed bits.
void UndoLog::write(Op op, const Values& operands) {
  Builder& b = b_;
  Node *object = operands[0], *offset = operands[1], *value = operands[2], *entry = end();
  b.store(end_, b.i64(0), b.add(entry, b.i64(entry_size)));
  if (!entries_) {
    b.emit(op, op == Store ? Type::Void : value->type, operands);
    return;
  }
  const Type word = integer_of_size(size_of(value->type));
  const auto bits_of = [&](Node* number) {
    return is_float(number->type) ? b.emit(Bitcast, word, {number}) : b.resize(number, word, false);
  };
  Node* old =
      op == Store ? b.emit(AtomicSwap, word, {object, offset, bits_of(value)}) : b.emit(op, value->type, operands);
  Node* change = b.binary(Xor, bits_of(old), bits_of(op == Store ? value : b.add(old, value)));
  const auto target = static_cast<std::int64_t>(find_or_append(targets_, {object, word}));
  b.store(entries_, entry, b.add(b.mul(offset, b.i64(1 << 16)), b.i64(target)));
  b.store(entries_, b.add(entry, b.i64(8)), b.resize(change, Type::I64, false));
}

void UndoLog::undo_to(Node* earlier_end) {
  Builder& b = b_;
  b.repeat(b.binary(UDiv, b.sub(end(), earlier_end), b.i64(entry_size)), [&](Node* i) {
    Node* entry = b.add(earlier_end, b.mul(i, b.i64(entry_size)));
    Node *place = b.load(Type::I64, entries_, entry), *change = b.load(Type::I64, entries_, b.add(entry, b.i64(8)));
    for (std::size_t target = 0; target < targets_.size(); ++target) {
      b.when(b.compare(Eq, b.both(place, b.i64(0xFFFF)), b.i64(target)), [&] {
        const auto [object, word] = targets_[target];
        b.emit(AtomicXor, word, {object, b.binary(AShr, place, b.i64(16)), b.resize(change, word, false)});
      });
    }
  });
  b.store(end_, b.i64(0), earlier_end);
}

std::int64_t Checkpoints::Contents::bytes() const {
  std::int64_t total = log ? 8 : 0;
  for (const Type type : values) total += size_of(type);
  for (const Object& object : objects) total += object.node->operand(0)->integer();
  return total;
}

Checkpoints::Checkpoints(Builder& b, Contents contents, std::int64_t slots) : b_(b), contents_(std::move(contents)) {
  if (contents_.log) contents_.values.push_back(Type::I64);
  for (const Type type : contents_.values) values_.push_back(allocate(b, slots * size_of(type)));
  for (const Object& object : contents_.objects)
    objects_.push_back(allocate(b, slots * object.node->operand(0)->integer()));
}

void Checkpoints::copy_objects(Node* slot, bool saves) const {
  Builder& b = b_;
  for (std::size_t k = 0; k < objects_.size(); ++k) {
    const Object& object = contents_.objects[k];
    const std::int64_t bytes = object.node->operand(0)->integer(), words = bytes / size_of(object.word);
    b.repeat(b.i64(words), [&](Node* i) {
      std::pair from{object.node, offset_of(b, i, words, object.word)},
          to{objects_[k], b.add(b.mul(slot, b.i64(bytes)), from.second)};
      if (!saves) std::swap(from, to);
      b.store(to.first, to.second, b.load(object.word, from.first, from.second));
    });
  }
}

void Checkpoints::save(Node* slot, const Values& values) const {
  for (std::size_t i = 0; i < values_.size(); ++i)
    b_.store(values_[i], b_.mul(slot, b_.i64(size_of(contents_.values[i]))),
             i < values.size() ? values[i] : contents_.log->end());
  copy_objects(slot, true);
}

Values Checkpoints::restore(Node* slot) const {
  Values values;
  for (std::size_t i = 0; i < values_.size(); ++i)
    values.push_back(b_.load(contents_.values[i], values_[i], b_.mul(slot, b_.i64(size_of(contents_.values[i])))));
  copy_objects(slot, false);
  if (!contents_.log) return values;
  if (contents_.barrier) b_.emit(*contents_.barrier, Type::Void, {});
  contents_.log->undo_to(values.back());
  if (contents_.barrier) b_.emit(*contents_.barrier, Type::Void, {});
  values.pop_back();
  return values;
}

}  // namespace kc::autodiff
