#pragma once

// Python's pickles, of protocols 1 to 5, as plain data. Nothing is imported or called: a call is only noted.

#include <charconv>
#include <cstring>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "agd/io/file.hpp"

namespace agd::io {

class Pickle {
 public:
  static constexpr std::size_t most_opcodes = 5'000'000;

  /// Values name each other by their places in one list, so neither depth nor a cycle can harm.
  using Id = std::size_t;
  struct Value {
    enum Kind { other, integer, text, sequence, dictionary, global, call, persistent } kind = other;
    Index number = 0;
    std::string_view chars{};      ///< Of a text, or a global's name without its module.
    std::vector<Id> items{};       ///< A dictionary's keys and values take turns.
    Id callee = 0, arguments = 0;  ///< A call's, whose `items` are set afterwards. A persistent id has only arguments.
  };

  /// Reads one pickle, whose bytes must outlive this.
  explicit Pickle(ByteReader& in) {
    for (std::size_t count = 0;; ++count) {
      require(count < most_opcodes, "its pickle is beyond the limit of ", most_opcodes, " steps");
      const auto opcode = in.number<std::uint8_t>();
      if (opcode == '.') break;
      if (!push_atom(opcode, in) && !build(opcode)) remember(opcode, in);
    }
    root_ = pop();
  }

  const Value& root() const { return values_[root_]; }
  const std::vector<Value>& values() const { return values_; }
  const Value& operator[](Id id) const { return values_[id]; }

  /// Item `i` of a sequence, which must be of this kind.
  const Value& item(const Value& of, std::size_t i, Value::Kind kind) const {
    require(i < of.items.size() && values_[of.items[i]].kind == kind, "its pickle is damaged");
    return values_[of.items[i]];
  }

 private:
  bool push_atom(std::uint8_t opcode, ByteReader& in) {
    const auto integer = [&](Index number) { return push({.kind = Value::integer, .number = number}); };
    const auto text = [&](std::uint64_t length) { return push({.kind = Value::text, .chars = in.take(length)}); };
    // clang-format off
    switch (opcode) {
      case 'N': return push({});
      case 'G': in.take(8); return push({});
      case 0x88: return integer(1);
      case 0x89: return integer(0);
      case 'K': return integer(in.number<std::uint8_t>());
      case 'M': return integer(in.number<std::uint16_t>());
      case 'J': return integer(in.number<std::int32_t>());
      case 'I': case 'L': return push(decimal(in.line()));
      case 0x8a: return push(binary(in.take(in.number<std::uint8_t>())));
      case 0x8b: return push(binary(in.take(in.number<std::uint32_t>())));
      case 'U': case 'C': case 0x8c: return text(in.number<std::uint8_t>());
      case 'T': case 'X': case 'B': return text(in.number<std::uint32_t>());
      case 0x8d: case 0x8e: case 0x96: return text(in.number<std::uint64_t>());
      case 'c': in.line(); return push({.kind = Value::global, .chars = in.line()});
      case ')': case ']': case 0x8f: return push({.kind = Value::sequence});
      case '}': return push({.kind = Value::dictionary});
      default: return false;
    }
    // clang-format on
  }

  bool build(std::uint8_t opcode) {
    const auto extend = [&](const std::vector<Id>& items) {
      std::vector<Id>& own = values_[top()].items;
      own.insert(own.end(), items.begin(), items.end());
      return true;
    };
    const auto call = [&](const std::vector<Id>& parts) {
      return push({.kind = Value::call, .callee = parts[0], .arguments = parts[1]});
    };
    // clang-format off
    switch (opcode) {
      case '(': marks_.push_back(stack_.size()); return true;
      case '0': case 'b': pop(); return true;  // The state that BUILD would set is never a weight.
      case '1': pop_marked(); return true;
      case '2': stack_.push_back(top()); return true;
      case 0x85: case 0x86: case 0x87: return push({.kind = Value::sequence, .items = pop(opcode - 0x84)});
      case 't': case 'l': case 0x91: return push({.kind = Value::sequence, .items = pop_marked()});
      case 'd': return push({.kind = Value::dictionary, .items = pop_marked()});
      case 'a': return extend(pop(1));
      case 's': return extend(pop(2));
      case 'e': case 'u': case 0x90: return extend(pop_marked());
      case 0x93: return push({.kind = Value::global, .chars = values_[pop(2)[1]].chars});
      case 'R': case 0x81: return call(pop(2));
      case 0x92: return call(pop(3));
      case 'Q': return push({.kind = Value::persistent, .arguments = pop()});
      default: return false;
    }
    // clang-format on
  }

  void remember(std::uint8_t opcode, ByteReader& in) {
    const auto recall = [&](std::uint32_t key) {
      require(memo_.contains(key), "its pickle is damaged");
      stack_.push_back(memo_[key]);
    };
    // clang-format off
    switch (opcode) {
      case 0x80: in.take(1); break;  // The protocol, and below a frame's length.
      case 0x95: in.take(8); break;
      case 0x94: memo_.emplace(memo_.size(), top()); break;
      case 'q': memo_[in.number<std::uint8_t>()] = top(); break;
      case 'r': memo_[in.number<std::uint32_t>()] = top(); break;
      case 'h': recall(in.number<std::uint8_t>()); break;
      case 'j': recall(in.number<std::uint32_t>()); break;
      default: fail("its pickle is damaged, or has the unusual opcode ", int{opcode});
    }
    // clang-format on
  }

  /// Integers beyond 64 bits count as other values.
  static Value decimal(std::string_view digits) {
    Index number = 0;
    const bool fits = std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc{};
    return {fits ? Value::integer : Value::other, number};
  }

  static Value binary(std::string_view bytes) {
    if (bytes.size() > sizeof(Index)) return {};
    Index number = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&number, bytes.data(), bytes.size());
    return {Value::integer, number};
  }

  bool push(Value value) {
    stack_.push_back(values_.size());
    values_.push_back(std::move(value));
    return true;
  }

  Id top() const {
    require(!stack_.empty(), "its pickle is damaged");
    return stack_.back();
  }

  std::vector<Id> pop(std::size_t count) {
    require(count <= stack_.size(), "its pickle is damaged");
    std::vector<Id> taken(stack_.end() - std::ptrdiff_t(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }
  Id pop() { return pop(1)[0]; }

  std::vector<Id> pop_marked() {
    require(!marks_.empty(), "its pickle is damaged");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  std::vector<Value> values_;
  std::vector<Id> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint32_t, Id> memo_;
  Id root_ = 0;
};

}  // namespace agd::io
