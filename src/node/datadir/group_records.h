// A group's protocol state as log records. docs/log-format.md gives the bytes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "group/checkpoint/stored_checkpoint.h"
#include "group/format/state_records.h"
#include "instance/context.h"
#include "storage/log.h"

namespace synod {

// The keys of a group's state records.
inline constexpr std::uint64_t kPromiseKey = 1;
inline constexpr std::uint64_t kMarkKey = 2;
inline constexpr std::uint64_t kCheckpointKey = 3;
inline constexpr std::uint64_t kMembershipKey = 4;
inline constexpr std::uint64_t kBaseKey = 5;
inline constexpr std::uint64_t kVettingKey = 6;
inline constexpr std::uint64_t kStateKey = 7;
inline constexpr std::uint64_t kDepartureKey = 8;

// Moves the writes of `output` to the end of `records`.
void TakeRecords(GroupId group, Output& output, std::vector<Record>& records);

Record CheckpointAsRecord(GroupId group, const CheckpointRecord& checkpoint);

Record ChosenRecord(GroupId group, InstanceId instance, Value value);
Record BaseRecord(GroupId group, const Mark& mark);  // Of a checkpoint from a peer.
Record VettingRecord(GroupId group, Vetting vetting);
Record StateAsRecord(GroupId group, const StateRecord& state);
Mark TakeMark(Decoder& in);
CheckpointRecord TakeCheckpointRecord(Decoder& in);
StateRecord TakeStateRecord(Decoder& in);

// Lists a created group. They are numbered from 1, without gaps, in the order of their arrival.
Record ArrivalRecord(std::uint64_t number, GroupId group);

// The last time that this node dropped its replica of a group.
struct Departure {
  std::uint64_t version = 0;  // Of the membership then. Zero if it never has.
  GroupId log{};              // As in LogIds, from then on.
  GroupId former_log{};
  MachineFiles files = MachineFiles::kNone;
};

Record DepartureRecord(GroupId group, const Departure& departure);
Departure TakeDeparture(Decoder& in);

// With the final trim of the former log and a blank checkpoint, these leave a group that has never
// voted or executed.
void AddDepartureRecords(GroupId group, const Membership& last, const Departure& departure,
                         std::vector<Record>& records);

struct StoredGroup {
  GroupId id;
  Membership membership{};  // Of version 0 unless it has changed, or the group was created.
  Recovered protocol{};
  StoredCheckpoint checkpoint{};
  Vetting vetting = Vetting::kNotBegun;
  StateRecord state{};
  Departure departure{};

  // Whether the node has left the group, and it has not returned since.
  bool departed() const {
    return departure.version != 0 && departure.version == membership.version;
  }
  GroupId log() const { return departure.version != 0 ? departure.log : id; }  // As in LogIds.

  // Whether the node has ever held the group, as far as the log shows.
  bool used() const {
    return membership.version != 0 || protocol.promised != Ballot{} ||
           protocol.chosen.instance != 0;
  }
};

// Reads what a start needs of the fixed groups and then the created ones, and removes the
// checkpoints that no group needs. A destroyed group has only its membership.
Result<std::vector<StoredGroup>> RecoverGroups(Log& log, std::uint64_t group_count,
                                               FileSystem& files,
                                               const std::string& checkpoint_directory);

}  // namespace synod
