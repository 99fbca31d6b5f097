// Each lane loads or stores several neighbouring elements at once, and shuffles turn those rows into vectors of lanes.
#include <llvm/Analysis/VectorUtils.h>

#include "compiler/codegen/cpu/vectoriser.hpp"

namespace kc::native {
namespace {

using llvm::Value;

/// Sees each of the n vectors as blocks of n elements, and transposes each n by n square. x86 has these shuffles.
std::vector<Value*> transposed(llvm::IRBuilder<>& b, std::vector<Value*> rows, int lanes) {
  const int n = static_cast<int>(rows.size());
  for (int round = 1; round < n; round *= 2) {
    std::vector<Value*> mixed;
    for (int row = 0; row < n; ++row) {
      llvm::SmallVector<int> mask;
      for (int i = 0; i < lanes; ++i) mask.push_back(i / n * n + row % 2 * n / 2 + i % n / 2 + i % 2 * lanes);
      mixed.push_back(b.CreateShuffleVector(rows[row / 2], rows[row / 2 + n / 2], mask));
    }
    rows = std::move(mixed);
  }
  return rows;
}

/// How many neighbouring elements of a dense tile are moved as one word. Shifts take a word apart more cheaply than
/// shuffles, and leave the elements in the lanes of 32 bits that arithmetic needs.
unsigned elements_per_word(const Tile& tile) {
  const ir::Type type = tile.leader->accessed_type();
  return is_integer(type) && size_of(type) < 4 && tile.part * size_of(type) % 4 == 0 ? 4 / size_of(type) : 1;
}

std::vector<Value*> packed(llvm::IRBuilder<>& b, const std::vector<Value*>& columns, unsigned per_word) {
  if (per_word == 1) return columns;
  llvm::Type* type = columns[0]->getType()->getWithNewBitWidth(32);
  std::vector<Value*> words(columns.size() / per_word, llvm::Constant::getNullValue(type));
  for (const auto [i, column] : llvm::enumerate(columns))
    words[i / per_word] =
        b.CreateOr(b.CreateShl(b.CreateZExt(column, type), i % per_word * 32 / per_word), words[i / per_word]);
  return words;
}

/// Member `i` of a dense tile of `count`.
Value* column_of(llvm::IRBuilder<>& b, Value* whole, unsigned i, unsigned count, unsigned per_word, unsigned lanes) {
  if (per_word == 1) return b.CreateShuffleVector(whole, llvm::createStrideMask(i, count, lanes));
  Value* words = b.CreateBitCast(whole, llvm::FixedVectorType::get(b.getInt32Ty(), count / per_word * lanes));
  words = b.CreateShuffleVector(words, llvm::createStrideMask(i / per_word, count / per_word, lanes));
  return b.CreateTrunc(b.CreateLShr(words, i % per_word * 32 / per_word),
                       words->getType()->getWithNewBitWidth(32 / per_word));
}

}  // namespace

void Vectoriser::write_tile(const Node& access, const Tile& tile) {
  if (&access != tile.leader) return;
  const unsigned count = tile.part;
  const ir::Type type = access.accessed_type();
  const LaneAddress place = place_of(access);
  Value* to_first =
      b_.getInt64(analysis::split_offset(*tile.members[0]).constant - analysis::split_offset(access).constant);
  const std::vector<Value*> own = lane_addresses(access, place);
  // Idle lanes store to a place that nothing reads.
  const bool has_idle_stores = mask_ && access.op == Op::Store;
  Value* sink = has_idle_stores ? variable(llvm::ArrayType::get(b_.getInt64Ty(), cache_line / 8)) : nullptr;
  const auto in_lane = [&](unsigned lane) {
    Value* address = b_.CreatePtrAdd(own[lane], to_first);
    return sink ? b_.CreateSelect(b_.CreateExtractElement(mask_, lane), address, sink) : address;
  };
  Value* first = in_lane(0);
  const auto load = [&](unsigned length, Value* at) {
    return load_at(access, llvm::FixedVectorType::get(memory_type(type), length), at);
  };

  std::vector<Value*> columns;
  if (access.op == ir::Op::Store) {
    for (const Node* member : tile.members) columns.push_back(vector(member->operand(2)));
    if (tile.is_dense) {
      columns = packed(b_, columns, elements_per_word(tile));
      if (columns.size() == 1) return store_at(access, columns[0], first);
      return store_at(access,
                      b_.CreateShuffleVector(llvm::concatenateVectors(b_, columns),
                                             llvm::createInterleaveMask(lanes_, columns.size())),
                      first);
    }
    std::vector<std::vector<Value*>> parts;
    for (auto column = columns.begin(); column != columns.end(); column += count)
      parts.push_back(transposed(b_, {column, column + count}, static_cast<int>(lanes_)));
    const std::uint64_t part_bytes = std::uint64_t{count} * size_of(type), bytes = parts.size() * part_bytes;
    std::vector<std::pair<Value*, Value*>> stores;
    for (unsigned lane = 0; lane < lanes_; ++lane)
      for (const auto [i, rows] : llvm::enumerate(parts))
        stores.emplace_back(
            b_.CreateShuffleVector(rows[lane % count], llvm::createSequentialMask(lane / count * count, count, 0)),
            b_.CreatePtrAdd(in_lane(lane), b_.getInt64(i * part_bytes)));
    // Stores that bypass the cache must fill whole lines, alone or with their neighbours.
    const bool adjoin = variation(access.operand(1)).is_linear(static_cast<std::int64_t>(bytes));
    Value* place_bits = b_.CreateOr(b_.CreatePtrToInt(first, b_.getInt64Ty()), place.step);
    const bool fills_lines = !mask_ && part_bytes >= 16 && (adjoin || bytes == cache_line);
    return store_vectors(access, stores,
                         fills_lines ? b_.CreateAnd(place_bits, (adjoin ? part_bytes : cache_line) - 1) : nullptr);
  }
  Value* whole = tile.is_dense ? load(count * lanes_, first) : nullptr;
  for (unsigned i = 0; i < count; ++i) {
    std::vector<Value*> blocks;
    for (unsigned lane = i; !whole && lane < lanes_; lane += count) blocks.push_back(load(count, in_lane(lane)));
    columns.push_back(whole                ? column_of(b_, whole, i, count, elements_per_word(tile), lanes_)
                      : blocks.size() == 1 ? blocks[0]
                                           : llvm::concatenateVectors(b_, blocks));
  }
  if (!whole) columns = transposed(b_, columns, static_cast<int>(lanes_));
  for (unsigned i = 0; i < count; ++i) values_[tile.members[i]] = {columns[i]};
}

}  // namespace kc::native
