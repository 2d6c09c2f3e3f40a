#include "group/format/checkpoint_manifest.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/text.h"
#include "base/trim.h"
#include "group/format/checkpoint.pb.h"

namespace synod {
namespace {

constexpr std::string_view kMagic = "SYNODCKP";
constexpr std::uint32_t kFormatVersion = 1;
constexpr std::uint64_t kMaxBlockBytes = std::uint64_t{64} << 20;

void Put(const ApplyState& apply_state, stored::ApplyState& out) {
  out.set_instance(apply_state.mark.instance);
  out.set_checksum(apply_state.mark.checksum);
  out.set_term(apply_state.term.value());
  PutBallot(*out.mutable_term_ballot(), apply_state.term_ballot);
  out.set_time_ns(std::chrono::nanoseconds(apply_state.time.time_since_epoch()).count());
  for (const auto& [directory, session] : apply_state.sessions) {
    stored::ApplyState::Session& added = *out.add_sessions();
    added.set_directory(directory.value());
    added.set_start_count(session.start_count);
    added.set_consumed(session.consumed);
  }
  out.set_consumed(apply_state.consumed);
  out.set_log_bytes(apply_state.log_bytes);
  out.set_forced_at(apply_state.forced_at);
  out.set_term_offset(apply_state.term_offset);
  out.set_past_1_0(apply_state.past_1_0);
  out.set_min_application_version(apply_state.min_application_version);
}

ApplyState Get(const stored::ApplyState& in) {
  Decoder ballot(in.term_ballot());
  ApplyState apply_state{.mark = {in.instance(), in.checksum()},
                         .term = Term{in.term()},
                         .term_ballot = TakeBallot(ballot),
                         .time = WallTime(std::chrono::nanoseconds(in.time_ns())),
                         .sessions = {},
                         .consumed = in.consumed(),
                         .log_bytes = in.log_bytes(),
                         .forced_at = in.forced_at(),
                         .term_offset = in.term_offset(),
                         .past_1_0 = in.past_1_0(),
                         .min_application_version = in.min_application_version()};
  for (const stored::ApplyState::Session& session : in.sessions()) {
    apply_state.sessions[DirectoryId{session.directory()}] = {session.start_count(),
                                                              session.consumed()};
  }
  return apply_state;
}

void Put(const CheckpointManifest::Machine& machine, stored::Checkpoint::Machine& out) {
  out.set_instance(machine.position.instance);
  out.set_index(machine.position.index);
  out.set_on_disk(machine.on_disk);
  out.set_saved(machine.saved);
  for (const auto& [name, extents] : machine.parts) {
    stored::Checkpoint::Part& part = *out.add_parts();
    part.set_name(name);
    for (const CheckpointManifest::Extent& extent : extents) {
      stored::Checkpoint::Extent& added = *part.add_extents();
      added.set_file(extent.file);
      added.set_offset(extent.offset);
      added.set_size(extent.size);
    }
  }
}

CheckpointManifest::Machine Get(const stored::Checkpoint::Machine& in) {
  CheckpointManifest::Machine machine{{in.instance(), in.index()}, in.on_disk(), in.saved()};
  for (const stored::Checkpoint::Part& part : in.parts()) {
    auto& extents = machine.parts[part.name()];
    for (const stored::Checkpoint::Extent& extent : part.extents()) {
      extents.push_back({extent.file(), extent.offset(), extent.size()});
    }
  }
  return machine;
}

bool IsConsistent(const CheckpointManifest& manifest) {
  const std::uint64_t block = manifest.block_bytes;
  if (block == 0 || block > kMaxBlockBytes || manifest.apply_states.empty()) return false;
  const auto is_covered = [&](const CheckpointManifest::File& file) {
    return file.hashes.size() == file.size / block + (file.size % block != 0 ? 1 : 0);
  };
  const auto is_inside = [&](const CheckpointManifest::Extent& extent) {
    if (extent.file >= manifest.files.size()) return false;
    const std::uint64_t size = manifest.files[extent.file].size;
    return extent.offset <= size && extent.size <= size - extent.offset;
  };
  for (const ApplyState& apply_state : manifest.apply_states) {
    if (apply_state.mark.instance >= kFinalTrim) return false;
  }
  for (const auto& [smid, machine] : manifest.machines) {
    if (machine.position.instance >= kFinalTrim) return false;
    for (const auto& [name, extents] : machine.parts) {
      if (!std::ranges::all_of(extents, is_inside)) return false;
    }
  }
  return std::ranges::all_of(manifest.files, is_covered);
}

}  // namespace

Value EncodeManifest(const CheckpointManifest& manifest) {
  stored::Checkpoint out;
  out.set_group(manifest.group.value());
  out.set_block_bytes(manifest.block_bytes);
  for (const ApplyState& apply_state : manifest.apply_states)
    Put(apply_state, *out.add_apply_states());
  for (const auto& [smid, machine] : manifest.machines) {
    stored::Checkpoint::Machine& added = *out.add_machines();
    added.set_smid(smid.value());
    Put(machine, added);
  }
  for (const CheckpointManifest::File& file : manifest.files) {
    stored::Checkpoint::File& added = *out.add_files();
    added.set_size(file.size);
    added.mutable_hashes()->Add(file.hashes.begin(), file.hashes.end());
  }
  for (const Position position : manifest.skipped) {
    stored::Checkpoint::Command& added = *out.add_skipped();
    added.set_instance(position.instance);
    added.set_index(position.index);
  }
  std::string bytes(kMagic);
  PutFixed(bytes, kFormatVersion);
  bytes += out.SerializeAsString();
  return Value(std::move(bytes));
}

Result<CheckpointManifest> DecodeManifest(std::string_view bytes) {
  const Status malformed(StatusCode::kCorruption, "the checkpoint's manifest is malformed");
  Decoder header(bytes);
  if (header.Take(kMagic.size()) != kMagic) return malformed;
  if (const auto version = header.Fixed<std::uint32_t>(); version != kFormatVersion) {
    return Error(StatusCode::kUnsupported, "the checkpoint has format ", version,
                 ", and this release reads format ", kFormatVersion);
  }
  stored::Checkpoint in;
  if (!in.ParseFromArray(header.rest().data(), static_cast<int>(header.rest().size()))) {
    return malformed;
  }
  CheckpointManifest manifest{GroupId{in.group()}, in.block_bytes(), {}, {}, {}};
  for (const stored::ApplyState& apply_state : in.apply_states())
    manifest.apply_states.push_back(Get(apply_state));
  for (const auto& machine : in.machines()) manifest.machines[Smid{machine.smid()}] = Get(machine);
  for (const auto& file : in.files()) {
    manifest.files.push_back({file.size(), {file.hashes().begin(), file.hashes().end()}});
  }
  for (const auto& skip : in.skipped()) manifest.skipped.push_back({skip.instance(), skip.index()});
  if (!IsConsistent(manifest)) return malformed;
  return manifest;
}

}  // namespace synod
