// Copies of a host's disk, and the processes that an operator starts by mistake.
#include "node/datadir/lineage.h"
#include "sim/host.h"

namespace synod::sim {
namespace {

class SilentLogger final : public Logger {
 public:
  void Log(LogLevel /*level*/, std::string_view /*message*/) override {}
};

// Zero if it has none, or its log is damaged.
DirectoryId DirectoryOn(test::SimFileSystem& files) {
  fuzz::MapLog log;
  if (ViewLog(files, &log).has_damage) return {};
  const std::optional<Identity> identity = LoadIdentity(log, "").value();
  return identity ? identity->directory : DirectoryId{};
}

}  // namespace

std::unique_ptr<test::SimFileSystem> Host::CopyDisk(CopyKind kind) {
  world_.Print("the disk of node ", id_, " is copied");
  return files_->Copy(kind, world_.random().Next());
}

void Host::MoveToNewDisk() {
  if (up() || stray_) return;
  ReplaceDisk(CopyDisk(CopyKind::kFiles));
  // An old copy that has been noticed takes a new id, and is the latest copy from then on.
  const DirectoryId directory = put_back_ ? DirectoryOn(*files_) : DirectoryId{};
  moved_ = !put_back_ || (directory != DirectoryId{} && directory != *put_back_);
}

void Host::PutBack(std::unique_ptr<test::SimFileSystem> copy) {
  Crash();
  world_.Print("node ", id_, " gets an old copy of its disk");
  ReplaceDisk(std::move(copy));
  put_back_ = DirectoryOn(*files_);
  moved_ = false;
  checker_.OnOldCopy(id_);
}

bool Host::CanTellOld(NodeId node, test::SimFileSystem& copy) {
  fuzz::MapLog own;
  fuzz::MapLog copied;
  ViewLog(*files_, &own, /*settled_only=*/true);
  if (ViewLog(copy, &copied).has_damage) return false;
  const std::optional<Identity> identity = LoadIdentity(copied, "").value();
  if (!identity) return false;
  const Lineage lineage = ClaimLineage(copied, *identity, 0).value();
  return std::ranges::any_of(LoadSightings(own).value(), [&](const auto& seen) {
    return seen.first == node && !lineage.Includes(seen.second);
  });
}

void Host::StartTwin(bool clone) {
  StopTwin();
  world_.Print("node ", id_, clone ? " gets a clone" : " gets an empty twin");
  twin_files_ = clone ? CopyDisk(world_.random().OneOf({CopyKind::kFiles, CopyKind::kImage}))
                      : std::make_unique<test::SimFileSystem>(world_.random().Next());
  Options options = MakeOptions();
  options.log_level = LogLevel::kError;
  options.logger = std::make_shared<SilentLogger>();
  twin_ = std::make_unique<Stray>(std::move(options), world_, network_, *twin_files_, /*twin=*/true,
                                  [] {});
}

void Host::StopTwin() { twin_.reset(); }

void Host::WipeAndStartAlone(std::uint64_t cluster_id) {
  Wipe();
  setup_.join = false;
  setup_.members = {id_};
  const auto has_joined = [this, cluster_id] {
    return stray() != nullptr && stray()->GetNodeStatus().value().cluster_id == cluster_id;
  };
  stray_ = std::make_unique<Stray>(MakeOptions(), world_, network_, *files_, /*twin=*/false,
                                   [this, has_joined] {
                                     if (!has_joined()) return;
                                     world_.ScheduleAlone({}, [this, has_joined] {
                                       if (!has_joined()) return;
                                       world_.Count("wiped founder rejoins");
                                       stray_.reset();
                                       Start();
                                     });
                                   });
}

}  // namespace synod::sim
