// An on-disk state machine that does no more than its contract asks.
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "sim/machine_core.h"

namespace synod::sim {
namespace {

// The whole file. It fits in one sector, so a power cut leaves some version since the last sync.
struct Stored {
  MachineState state;
  std::uint64_t instance = 0;
  std::uint32_t index = 0;
  std::uint32_t torn = 0;  // A restore has begun to replace the data.
  std::uint64_t cluster = 0;
};

constexpr std::uint64_t kForeignHash = 0xf0e1d2c3;

std::string WithChecksum(const Stored& record) {
  return Text(RawBytes(record), RawBytes(Hash(RawBytes(record))));
}

class DiskMachine final : public OnDiskStateMachine {
 public:
  explicit DiskMachine(MachineCore core)
      : core_(std::move(core)),
        files_(core_.around.files),
        path_(Text(kMachineDirectory, "/", core_.id.group, "-", core_.id.smid)),
        batches_(core_.around.config.KindOf(core_.id.group, core_.id.smid) ==
                 MachineKind::kWritesEachBatch) {
    core_.checker().OnCreatedOnDisk(core_.id);
  }

  Result<Position> StoredPosition() override {
    const MachineCore::Visit visit(core_);
    if (!file_) {  // Or else this is another attempt.
      SYNOD_RETURN_IF_ERROR(files_.CreateDirectories(kMachineDirectory));
      SYNOD_ASSIGN_OR_RETURN(file_, files_.Open(path_, OpenMode::kWrite));
    }
    SYNOD_ASSIGN_OR_RETURN(const std::string bytes, file_->ReadAt(0, 2 * sizeof(Stored)));
    record_ = Decoder(bytes).Fixed<Stored>();
    if (bytes.find_first_not_of('\0') != std::string::npos && bytes != WithChecksum(record_)) {
      record_ = {};
      core_.around.deeds.rotten.insert(path_);
    }
    // It also counts as damaged if a second flip has undone the first.
    if (Status sound = CheckSound(); !sound.ok()) {
      core_.checker().OnFoundDamaged(core_.id);
      return sound;
    }
    // The checker takes any later call for the use of a machine that is not open.
    if (record_.state.hash == kForeignHash) return Position{record_.instance, record_.index};
    if (record_.torn != 0) {
      core_.around.world.Count("start after an interrupted restore");
      record_ = {.state = {}, .cluster = record_.cluster};
    }
    core_.state = record_.state;
    const Position position{record_.instance, record_.index};
    core_.around.world.Print(core_.id.Name(), " has stored ", position.instance, ".",
                             position.index);
    if (core_.state.count > 0) core_.around.world.Count("start from a stored position");
    core_.checker().OnOpened(core_.id, position, core_.state.count, core_.state.Result());
    return position;
  }

  Result<std::uint64_t> StoredCluster() override { return record_.cluster; }

  Status StoreCluster(std::uint64_t cluster_id) override {
    if (!core_.around.config.machines_name_cluster) return Status::Ok();
    Stored record = record_;
    record.cluster = cluster_id;
    return Write(record);
  }

  std::string Location() const override { return path_; }

  Status DeleteFiles() override {
    if (!core_.around.config.machines_delete_files) return OnDiskStateMachine::DeleteFiles();
    const MachineCore::Visit visit(core_);
    SYNOD_RETURN_IF_ERROR(core_.MaybeFail());
    core_.checker().OnFilesDeleted(core_.id);
    core_.checker().Require(record_.state.hash != kForeignHash, "another cluster's ", path_,
                            " was deleted");
    file_.reset();
    SYNOD_RETURN_IF_ERROR(files_.Remove(path_));
    core_.around.deeds.rotten.erase(path_);
    core_.around.world.Count("machine's files deleted");
    return files_.SyncDirectory(kMachineDirectory);
  }

  Result<std::string> Execute(const Command& command) override { return Run(command, false); }
  Status WakeUp(const Command& command) override { return Run(command, true).status(); }
  std::optional<WallTime> NextWakeUp() const override { return core_.NextWakeUp(); }

  Status EndBatch() override {
    const MachineCore::Visit visit(core_);
    SYNOD_RETURN_IF_ERROR(core_.MaybeFail());
    if (batches_) SYNOD_RETURN_IF_ERROR(Write(record_));
    core_.checker().OnEndBatch(core_.id);
    return Status::Ok();
  }

  Status MakeDurable() override {
    const MachineCore::Visit visit(core_);
    SYNOD_RETURN_IF_ERROR(CheckSound());
    core_.checker().OnSave(core_.id);
    SYNOD_RETURN_IF_ERROR(core_.MaybeFailSnapshot());
    SYNOD_RETURN_IF_ERROR(Write(record_));  // A failed sync may have dropped the last write.
    SYNOD_RETURN_IF_ERROR(file_->Sync());
    if (!name_is_durable_) SYNOD_RETURN_IF_ERROR(files_.SyncDirectory(kMachineDirectory));
    name_is_durable_ = true;
    ++core_.around.deeds.made_durable;
    core_.around.world.Count("on-disk machine made durable");
    core_.around.world.Print(core_.id.Name(), " is durable at ", record_.instance);
    return Status::Ok();
  }

  Result<std::string> Query(std::string_view /*query*/) const override {
    SYNOD_RETURN_IF_ERROR(CheckSound());
    return core_.Query();
  }

  Result<Digest> TakeDigest() override {
    SYNOD_RETURN_IF_ERROR(CheckSound());
    return core_.TakeDigest();
  }

  Result<Snapshot> TakeSnapshot() override {
    const MachineCore::Visit visit(core_);
    SYNOD_RETURN_IF_ERROR(CheckSound());
    core_.around.on_disk_snapshot(core_.id.group);
    core_.around.world.Count("snapshot of an on-disk machine");
    return core_.TakeSnapshot(MaybeScratch(Text(".out", ++exports_)));
  }

  // Its data is spoilt until the last step, and a start that finds it so drops it.
  Status Restore(SnapshotReader& in) override {
    const MachineCore::Visit visit(core_);
    Random& random = core_.around.world.random();
    Stored torn{};
    torn.torn = 1;
    torn.cluster = record_.cluster;
    SYNOD_RETURN_IF_ERROR(Write(torn));
    if (random.Chance(0.5)) SYNOD_RETURN_IF_ERROR(file_->Sync());
    SYNOD_ASSIGN_OR_RETURN(const MachineState restored,
                           core_.BeginRestore(in, MaybeScratch(".in")));
    SYNOD_RETURN_IF_ERROR(
        Write({restored, in.position().instance, in.position().index, 0, torn.cluster}));
    core_.around.deeds.rotten.erase(path_);
    core_.EndRestore(in.position(), restored);
    return Status::Ok();
  }

 private:
  Result<std::string> Run(const Command& command, bool wake_up) {
    const MachineCore::Visit visit(core_);
    SYNOD_RETURN_IF_ERROR(CheckSound());
    return core_.Execute(command, wake_up, [&](const MachineState& next) {
      const Stored record{next, command.position.instance, command.position.index, 0,
                          record_.cluster};
      if (!batches_) return Write(record);
      record_ = record;
      return Status::Ok();
    });
  }

  Status CheckSound() const {
    if (!core_.around.deeds.rotten.contains(path_)) return Status::Ok();
    return Error(StatusCode::kCorruption, path_, " fails its checksum");
  }

  Status Write(const Stored& record) {
    if (file_ == nullptr) {
      core_.checker().Require(false, core_.id.Name(), " was used before StoredPosition");
      return {StatusCode::kIoError, "it is not open"};
    }
    SYNOD_RETURN_IF_ERROR(file_->WriteAt(0, WithChecksum(record)));
    record_ = record;
    return Status::Ok();
  }

  std::string MaybeScratch(const std::string& suffix) {
    return core_.around.world.random().Chance(0.5) && core_.around.config.machines_use_scratch
               ? path_ + suffix
               : "";
  }

  MachineCore core_;
  FileSystem& files_;
  const std::string path_;
  const bool batches_;
  std::unique_ptr<File> file_;
  Stored record_;
  bool name_is_durable_ = false;
  std::uint64_t exports_ = 0;
};

}  // namespace

std::string ForeignMachineFile(bool named) {
  return WithChecksum({{1, kForeignHash}, 3, 0, 0, named ? 2U : 0U});  // Our ids are odd.
}

bool IsUnusedMachineFile(std::string_view bytes) {
  const auto record = Decoder(bytes).Fixed<Stored>();
  return record.instance == 0 && record.state.count == 0;
}

std::unique_ptr<StateMachine> NewDiskMachine(MachineCore core) {
  return std::make_unique<DiskMachine>(std::move(core));
}

}  // namespace synod::sim
