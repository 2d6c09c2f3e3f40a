#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "group/format/checkpoint.h"
#include "synod/snapshot.h"

namespace synod {

// One state machine's snapshot in a checkpoint. It holds one block in memory.
class CheckpointReader final : public SnapshotReader {
 public:
  CheckpointReader(FileSystem& files, const Checkpoint& checkpoint,
                   const CheckpointManifest::Machine& machine, const std::atomic<bool>& halted)
      : files_(files), checkpoint_(checkpoint), machine_(machine), halted_(halted) {}

  Position position() const override { return machine_.position; }
  std::vector<std::string> Names() const override;
  Result<std::string> ReadAll(std::string_view name) override;
  Result<std::string> Read(std::string_view name, std::uint64_t offset, std::size_t size) override;
  Status SaveAs(std::string_view name, const std::string& path) override;

  // Why a block could not be read, whatever the state machine made of that.
  const Status& failure() const { return failure_; }
  std::uint64_t failed_block() const { return failed_block_; }

 private:
  Status AppendExtent(CheckpointManifest::Extent extent, std::string& out);
  Status Load(std::uint64_t block);

  FileSystem& files_;
  const Checkpoint& checkpoint_;
  const CheckpointManifest::Machine& machine_;
  const std::atomic<bool>& halted_;
  std::optional<std::uint64_t> loaded_;
  Value block_;
  Status failure_;
  std::uint64_t failed_block_ = 0;
};

}  // namespace synod
