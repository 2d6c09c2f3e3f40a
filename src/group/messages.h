// What the replicas of a group say to each other beside the protocol itself.
#pragma once

#include <cstdint>
#include <variant>

#include "instance/messages.h"

namespace synod {

// An encoded run of proposals, for the master to put in a batch.
struct Forward {
  Value run;
};

// Names all the reads that a node had taken by some moment.
struct ReadId {
  std::uint64_t start_count = 0;
  std::uint64_t generation = 0;
};

struct ReadRequest {
  ReadId id;
};

// Those reads may be answered once `instance` is executed.
struct ReadReply {
  ReadId id;
  InstanceId instance = 0;
};

using GroupMessage = std::variant<Message, Forward, ReadRequest, ReadReply>;

}  // namespace synod
