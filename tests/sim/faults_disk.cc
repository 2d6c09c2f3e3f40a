// Random faults of disks.
#include <string>

#include "sim/faults.h"

namespace synod::sim {

// From nothing free, which fails writes, to a little more than the node wants to keep free.
void Faults::Fill(Host& host) {
  const Config& config = cluster_.config();
  const std::uint64_t wanted = config.disk_reserve_bytes + config.segment_bytes;
  host.FillDisk(random_.Chance(0.3) ? 0 : random_.Below(2 * wanted));
  if (random_.Chance(0.8)) Later(Outage(), [&host] { host.FreeDisk(); });
}

void Faults::FillDisk() { Fill(Victim()); }

void Faults::FillAllDisks() {
  for (const NodeId id : cluster_.nodes()) Fill(cluster_[id]);
}

void Faults::FailWrite() {
  Host& host = Victim();
  const StatusCode code = random_.OneOf({StatusCode::kIoError, StatusCode::kNoSpace});
  host.SetTrap([this, code, left = random_.Below(12)](Host::Operation operation,
                                                      const std::string& path) mutable {
    if (operation < Host::Operation::kCreate || left-- != 0) return Status::Ok();
    cluster_.world().Count("fault: write failed");
    return Error(code, path, ": a simulated fault");
  });
}

// Most writes go to the log, so each kind of file is aimed at in turn.
void Faults::ShortenWrites() {
  struct Target {
    const char* path_part;
    const char* name;
  };
  const auto target =
      random_.OneOf<Target>({{".segment", "fault: short write to the log"},
                             {"synod.manifest", "fault: short write to the manifest"},
                             {"checkpoints/", "fault: short write to a checkpoint"},
                             {"index/", "fault: short write to the index"}});
  const StatusCode code = random_.OneOf({StatusCode::kIoError, StatusCode::kNoSpace});
  Host& host = Victim();
  host.SetTrap([this, &host, target, code, left = random_.OneOf({1, 1, 3})](
                   Host::Operation operation, const std::string& path) mutable {
    if (operation != Host::Operation::kWrite || path.find(target.path_part) == std::string::npos ||
        left == 0 || random_.Chance(0.5)) {
      return Status::Ok();
    }
    --left;
    cluster_.world().Count(target.name);
    host.ShortenWrite(path, code);
    return Status::Ok();
  });
}

void Faults::HangDisk() {
  Host& host = Victim();
  host.SetDiskHangs(true);
  Later(Outage(), [&host] { host.SetDiskHangs(false); });
}

void Faults::SlowDisk() {
  Host& host = Victim();
  if (host.hardware().disk.usual >= cluster_.lease() / 4) return;
  const Pace usual =
      std::exchange(host.hardware().disk, {cluster_.lease() * random_.OneOf({1, 2})});
  Later(2 * Outage(), [&host, usual] { host.hardware().disk = usual; });
}

void Faults::MakeReadOnly() {
  Host& host = Victim();
  host.SetTrap([](Host::Operation operation, const std::string& path) {
    if (operation != Host::Operation::kCheckWritable) return Status::Ok();
    return Error(StatusCode::kIoError, path, " is read-only");
  });
  Later(2 * Outage(), [&host] { host.SetTrap(nullptr); });
}

void Faults::DropSync() {
  using Pages = test::SimFileSystem::DroppedPages;
  Host& host = Victim();
  const Pages pages = random_.OneOf({Pages::kStayCached, Pages::kVanish});
  host.SetTrap([this, &host, pages, left = random_.Below(4)](Host::Operation operation,
                                                             const std::string& path) mutable {
    if (operation != Host::Operation::kSync || left-- != 0) return Status::Ok();
    cluster_.world().Count("fault: sync dropped its pages");
    host.DropSync(path, pages);
    return Status::Ok();
  });
}

void Faults::CutPowerIn(Host& host, const char* path_part) {
  host.SetTrap([this, &host, path_part, left = random_.Below(12)](Host::Operation /*operation*/,
                                                                  const std::string& path) mutable {
    if (path.find(path_part) == std::string::npos || left-- != 0) return Status::Ok();
    host.files().CutPowerAfter(static_cast<int>(random_.Below(6)));
    Later(cluster_.lease(), [this, &host] { Restart(host); });
    return Status::Ok();
  });
}

// Checkpoints and restores are a small share of the file operations, so they get cuts of their own.
void Faults::CutPowerInCheckpoint() { CutPowerIn(Victim(), "checkpoints"); }

}  // namespace synod::sim
