// The library's types as fields of routing.proto.
#pragma once

#include <vector>

#include "node/wire/routing.pb.h"
#include "synod/digest.h"
#include "synod/members.h"
#include "synod/status.h"

namespace synod {

routing::Status ToWire(const Status& status);
Status FromWire(const routing::Status& in);

routing::Members ToWire(const GroupMembers& members);
GroupMembers FromWire(const routing::Members& in);

wire::Position ToWire(Position position);
Position FromWire(const wire::Position& in);

routing::Comparison ToWire(const Comparison& comparison);
Comparison FromWire(const routing::Comparison& in);

using WireIds = google::protobuf::RepeatedField<std::uint64_t>;

template <typename Id>
void PutIds(const std::vector<Id>& ids, WireIds& out) {
  for (const Id id : ids) out.Add(id.value());
}

template <typename Id>
std::vector<Id> GetIds(const WireIds& in) {
  return std::vector<Id>(in.begin(), in.end());
}

}  // namespace synod
