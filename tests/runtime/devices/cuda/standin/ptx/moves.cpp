// Instructions that move values between registers: those of one lane, or those of a warp.
#include <fmt/core.h>

#include "tests/runtime/devices/cuda/standin/ptx/statement.hpp"

namespace kc::standin::ptx {
namespace {

/// Either side may be a vector, whose first register is the lowest part.
Action move(Statement& s) {
  const Type type = s.take_type();
  if (s.operands.size() != 2) refuse();
  const std::vector<int> to = s.operands[0].registers, from = s.operands[1].registers;
  if (to.size() == 1 && from.size() == 1) return lanewise<Bits>(s, std::identity());
  const Type part{'b', type.width / static_cast<int>(from.size())};
  return [=](const Warp& warp, Mask mask) {
    for_each_lane(mask, [&](int lane) {
      Bits whole = 0;
      for (std::size_t i = 0; i < from.size(); ++i) whole |= part.extend(warp[from[i]][lane]) << i * part.width;
      for (std::size_t i = 0; i < to.size(); ++i) warp[to[i]][lane] = whole >> i * (type.width / to.size());
    });
  };
}

Action shuffle(Statement& s) {
  enum Mode : std::uint8_t { Up, Down, Butterfly, Indexed };
  const int mode = s.take_one_of({"up", "down", "bfly", "idx"});
  std::vector<int> to = s.operands.at(0).registers;
  to.push_back(Program::discarded_register);
  return [=, value = s[1], selector = s[2], limits = s[3]](const Warp& warp, Mask mask) {
    const Lanes given = warp[value];
    for_each_lane(mask, [&](int lane) {
      const auto by = static_cast<int>(warp[selector][lane] & 31), clamp = static_cast<int>(warp[limits][lane] & 31);
      const auto segment = static_cast<int>(warp[limits][lane] >> 8 & 31);
      const int first = lane & segment, last = first | (clamp & ~segment);
      int source = mode == Up          ? lane - by
                   : mode == Down      ? lane + by
                   : mode == Butterfly ? lane ^ by
                                       : first | (by & ~segment);
      const bool is_in_range = mode == Up ? source >= last : source <= last;
      if (!is_in_range) source = lane;
      if (!(mask >> source & 1)) throw Error(fmt::format("lane {} shuffles from a lane outside the mask", lane));
      warp[to[0]][lane] = given[source];
      warp[to[1]][lane] = is_in_range;
    });
  };
}

Action vote(Statement& s) {
  enum Mode : std::uint8_t { Ballot, Any, All };
  return [mode = s.take_one_of({"ballot", "any", "all"}), to = s[0], test = s[1]](const Warp& warp, Mask mask) {
    Mask votes = 0;
    for_each_lane(mask, [&](int lane) { votes |= static_cast<Mask>(warp[test][lane] & 1) << lane; });
    for_each_lane(mask, [&](int lane) {
      warp[to][lane] = mode == Ballot ? votes : mode == Any ? votes != 0 : votes == mask;
    });
  };
}

void decode_barrier(Statement& s, Instruction& instruction) {
  instruction.flow = Instruction::Flow::Barrier;
  if (s.take("sync") && s.operands.size() == 1) return;
  if (!s.take("red") || !s.take("pred") || s.operands.size() != 3) refuse();
  instruction.needs_all_votes = s.take_one_of({"or", "and"}) == 1;
  instruction.vote_result = s[0];
  instruction.operand = s[2];
}

}  // namespace

bool decode_move(Statement& statement, Instruction& instruction) {
  if (statement.name == "mov") {
    instruction.action = move(statement);
  } else if (statement.name == "selp") {
    statement.take_type();
    instruction.action =
        lanewise<Bits, Bits, bool>(statement, [](Bits a, Bits b, bool first) { return first ? a : b; });
  }
  return instruction.action != nullptr;
}

bool decode_collective(Statement& statement, Instruction& instruction) {
  const std::string_view name = statement.name;
  if (name == "bar" && !statement.take("warp")) return decode_barrier(statement, instruction), true;
  if (name != "bar" && name != "shfl" && name != "vote") return false;
  if (!statement.take("sync")) refuse();
  if (name != "bar") {
    statement.take_type();
    instruction.action = name == "shfl" ? shuffle(statement) : vote(statement);
  }
  instruction.flow = Instruction::Flow::WarpSync;
  instruction.operand = statement[statement.operands.size() - 1];
  return true;
}

}  // namespace kc::standin::ptx
