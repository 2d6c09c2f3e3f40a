// Identifiers and positions.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <iosfwd>

namespace synod {

// A 64-bit number that cannot be mixed up with numbers of another kind.
template <typename Tag>
class Id {
 public:
  constexpr Id() = default;
  template <std::integral Integer>
  constexpr explicit Id(Integer value) : value_(static_cast<std::uint64_t>(value)) {}

  constexpr std::uint64_t value() const { return value_; }

  friend constexpr auto operator<=>(Id, Id) = default;

  template <typename Char, typename Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out,
                                                      Id id) {
    return out << id.value_;
  }

 private:
  std::uint64_t value_ = 0;
};

// A node of the cluster. Zero means "no node".
using NodeId = Id<struct NodeIdTag>;

// One replicated log with its own master. Groups are independent of each other.
using GroupId = Id<struct GroupIdTag>;

// A kind of state machine. It is stored with every value, so never reuse one for another purpose.
using Smid = Id<struct SmidTag>;

// One master's reign over a group. Terms only rise, so a term serves as a fencing token.
// Zero means "no master yet".
using Term = Id<struct TermTag>;

// The place of a value in its group's log. Positions rise in execution order, with gaps.
// The default position precedes every value.
struct Position {
  std::uint64_t instance = 0;
  std::uint32_t index = 0;  // Within the instance. The largest stands for its end.

  friend constexpr auto operator<=>(const Position&, const Position&) = default;
};

}  // namespace synod

template <typename Tag>
struct std::hash<synod::Id<Tag>> {
  std::size_t operator()(synod::Id<Tag> id) const noexcept { return id.value(); }
};
