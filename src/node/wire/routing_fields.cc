#include "node/wire/routing_fields.h"

#include <algorithm>

namespace synod {

routing::Status ToWire(const Status& status) {
  routing::Status out;
  out.set_code(static_cast<std::uint32_t>(status.code()));
  out.set_message(status.message());
  out.set_outcome_unknown(status.outcome_unknown());
  return out;
}

Status FromWire(const routing::Status& in) {
  if (in.code() == 0) return Status::Ok();
  const auto code = static_cast<StatusCode>(std::min(in.code(), 255U));
  return in.outcome_unknown() ? Status::OutcomeUnknown(code, in.message())
                              : Status(code, in.message());
}

routing::Members ToWire(const GroupMembers& members) {
  routing::Members out;
  out.set_version(members.version);
  PutIds(members.voters, *out.mutable_voters());
  PutIds(members.observers, *out.mutable_observers());
  return out;
}

GroupMembers FromWire(const routing::Members& in) {
  return {GetIds<NodeId>(in.voters()), GetIds<NodeId>(in.observers()), in.version()};
}

wire::Position ToWire(Position position) {
  wire::Position out;
  out.set_instance(position.instance);
  out.set_index(position.index);
  return out;
}

Position FromWire(const wire::Position& in) { return {in.instance(), in.index()}; }

routing::Comparison ToWire(const Comparison& comparison) {
  routing::Comparison out;
  *out.mutable_position() = ToWire(comparison.position);
  PutIds(comparison.matching, *out.mutable_matching());
  PutIds(comparison.diverged, *out.mutable_diverged());
  PutIds(comparison.disputed, *out.mutable_disputed());
  PutIds(comparison.unchecked, *out.mutable_unchecked());
  return out;
}

Comparison FromWire(const routing::Comparison& in) {
  return {.position = FromWire(in.position()),
          .matching = GetIds<NodeId>(in.matching()),
          .diverged = GetIds<NodeId>(in.diverged()),
          .disputed = GetIds<NodeId>(in.disputed()),
          .unchecked = GetIds<NodeId>(in.unchecked())};
}

}  // namespace synod
