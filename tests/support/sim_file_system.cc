#include "support/sim_file_system.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "support/sim_inode.h"

namespace synod::test {
namespace {

std::vector<std::string> Split(const std::string& path) {
  std::vector<std::string> names;
  for (std::size_t start = 0; start < path.size();) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    std::string name = path.substr(start, end - start);
    if (!name.empty() && name != ".") names.push_back(std::move(name));
    start = end + 1;
  }
  return names;
}

std::string NameOf(const std::string& path) { return Split(path).back(); }
std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind(NameOf(path))); }

Status Missing(const std::string& path) {
  return Error(StatusCode::kNotFound, "there is no ", path);
}

}  // namespace

class SimFileSystem::SimFile final : public File {
 public:
  SimFile(SimFileSystem& disk, std::shared_ptr<SimInode> node, std::string path, OpenMode mode)
      : disk_(disk),
        node_(std::move(node)),
        path_(std::move(path)),
        mode_(mode),
        boot_(disk.boot_) {
    if (mode != OpenMode::kLock) return;
    lock_ = std::make_shared<std::uint64_t>(disk.process_);
    node_->locking_process = lock_;
  }

  Result<std::string> ReadAt(std::uint64_t offset, std::size_t size) override {
    if (mode_ == OpenMode::kWriteBlocks) return Refuse("cannot read into an unaligned buffer");
    SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kRead));
    if (!node_->CanRead(offset, size)) return Refuse("a sector is unreadable");
    return node_->Read(offset, size);
  }

  Status WriteAt(std::uint64_t offset, std::string_view bytes) override {
    const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
    if (mode_ == OpenMode::kWriteBlocks && (offset | bytes.size() | address) % kBlockBytes != 0) {
      return Refuse("the write is not aligned");
    }
    SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kWrite));
    std::uint64_t count = bytes.size();
    if (!node_->CanWrite(offset, count)) return Refuse("a sector is unreadable");
    Status status;
    if (auto& cut = disk_.write_to_shorten_; cut && path_.ends_with(cut->first)) {
      count = disk_.random_() % std::max<std::uint64_t>(count, 1);
      status = Error(cut->second, path_, ": the write fell short");
      cut.reset();
    }
    if (disk_.like_zfs_) {
      if (count > disk_.CountFreeBytes()) return Full();
    } else if (!HasRoom(offset + count)) {
      const std::uint64_t end =
          (node_->size + disk_.CountFreeBytes()) / kSectorBytes * kSectorBytes;
      count = end - std::min(end, offset);
      status = Full();
    }
    if (count > 0) node_->Write(offset, bytes.substr(0, count));
    return status;
  }

  Status Allocate(std::uint64_t size) override {
    SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kAllocate));
    if (!HasRoom(disk_.like_xfs_ ? node_->size + size : size)) return Full();
    node_->size = std::max(node_->size, size);
    return Status::Ok();
  }

  Status Truncate(std::uint64_t size) override {
    SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kTruncate));
    if (!HasRoom(size)) return Full();
    node_->Resize(size);
    return Status::Ok();
  }

  Status Sync() override {
    SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kSync));
    if (auto& drop = disk_.sync_to_drop_; drop && path_.ends_with(drop->first)) {
      node_->DropUnsynced(drop->second == DroppedPages::kStayCached);
      drop.reset();
      return Refuse("the sync failed");
    }
    node_->Sync();
    ++disk_.syncs_;
    return Status::Ok();
  }

  Result<std::uint64_t> Size() override {
    SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kRead));
    return node_->size;
  }

  Result<std::uint64_t> StoredBytes() override {
    const Lock lock(disk_.mutex_);
    return node_->StoredBytes(disk_.like_zfs_);
  }

  void DropCache(std::uint64_t offset, std::uint64_t size) override {
    const Lock lock(disk_.mutex_);
    node_->DropCache(offset, size);
  }

 private:
  Status Refuse(std::string_view why) const {
    return Error(StatusCode::kIoError, path_, ": ", why);
  }

  Status Full() const { return Error(StatusCode::kNoSpace, path_, ": the disk is full"); }

  bool HasRoom(std::uint64_t end) const {
    return end <= node_->size || end - node_->size <= disk_.CountFreeBytes();
  }

  Result<Lock> Begin(Operation operation) {
    if (mode_ == OpenMode::kRead && operation != Operation::kRead && operation != Operation::kSync)
      return Refuse("it is read-only");
    SYNOD_ASSIGN_OR_RETURN(Lock lock, disk_.Begin(operation, path_));
    if (boot_ != disk_.boot_) return Refuse("it was opened before the power cut");
    return lock;
  }

  SimFileSystem& disk_;
  const std::shared_ptr<SimInode> node_;
  const std::string path_;
  const OpenMode mode_;
  const std::uint64_t boot_;
  std::shared_ptr<std::uint64_t> lock_;
};

SimFileSystem::SimFileSystem(std::uint64_t seed)
    : random_(seed), root_(std::make_shared<SimInode>()) {
  root_->is_directory = true;
}

SimFileSystem::~SimFileSystem() = default;

Result<SimFileSystem::Lock> SimFileSystem::Begin(Operation operation, const std::string& path) {
  Lock lock(mutex_);
  if (const Hook hook = hook_) {
    lock.unlock();
    SYNOD_RETURN_IF_ERROR(hook(operation, path));
    lock.lock();
  }
  if (operations_left_ == 0) return Error(StatusCode::kIoError, path, ": the power is off");
  if (operation >= Operation::kCreate) {
    ++mutations_;
    if (operations_left_ > 0) --operations_left_;
  }
  return lock;
}

std::shared_ptr<SimInode> SimFileSystem::Find(const std::string& path) const {
  std::shared_ptr<SimInode> node = root_;
  for (const std::string& name : Split(path)) {
    const auto entry = node->entries.find(name);
    if (entry == node->entries.end()) return nullptr;
    node = entry->second;
  }
  return node;
}

Result<std::shared_ptr<SimInode>> SimFileSystem::FindDirectory(const std::string& path) const {
  std::shared_ptr<SimInode> node = Find(path);
  if (!node) return Missing(path);
  if (!node->is_directory) return Error(StatusCode::kIoError, path, " is not a directory");
  return node;
}

Result<std::unique_ptr<File>> SimFileSystem::Open(const std::string& path, OpenMode mode) {
  Lock peek(mutex_);
  const bool creates = mode != OpenMode::kRead && !Find(path);
  peek.unlock();
  SYNOD_ASSIGN_OR_RETURN(const Lock lock,
                         Begin(creates ? Operation::kCreate : Operation::kOpen, path));
  std::shared_ptr<SimInode> node = Find(path);
  if (!node) {
    if (mode == OpenMode::kRead) return Missing(path);
    SYNOD_ASSIGN_OR_RETURN(const auto parent, FindDirectory(ParentOf(path)));
    node = std::make_shared<SimInode>();
    node->fingerprint = 2 * mutations_ + 1;
    parent->Change({{NameOf(path), node}});
  }
  if (node->is_directory) return Error(StatusCode::kIoError, path, " is a directory");
  const auto holder = node->locking_process.lock();
  if (mode == OpenMode::kLock && holder && *holder == process_) {
    return Error(StatusCode::kDirectoryLocked, path, " is locked by a running node");
  }
  return std::make_unique<SimFile>(*this, std::move(node), path, mode);
}

Result<std::vector<std::string>> SimFileSystem::List(const std::string& directory) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kList, directory));
  SYNOD_ASSIGN_OR_RETURN(const auto node, FindDirectory(directory));
  std::vector<std::string> names;
  names.reserve(node->entries.size());
  for (const auto& [name, child] : node->entries) names.push_back(name);
  return names;
}

Status SimFileSystem::CreateDirectories(const std::string& path) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kCreateDirectories, path));
  SimInode* parent = root_.get();
  for (const std::string& name : Split(path)) {
    if (!parent->is_directory) return Error(StatusCode::kIoError, path, " is below a file");
    std::shared_ptr<SimInode>& child = parent->entries[name];
    if (!child) {
      child = std::make_shared<SimInode>();
      child->is_directory = true;
      parent->Sync();
    }
    parent = child.get();
  }
  return Status::Ok();
}

Status SimFileSystem::Rename(const std::string& from, const std::string& to) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kRename, from));
  const std::shared_ptr<SimInode> node = Find(from);
  if (!node) return Missing(from);
  SYNOD_ASSIGN_OR_RETURN(const auto source, FindDirectory(ParentOf(from)));
  SYNOD_ASSIGN_OR_RETURN(const auto target, FindDirectory(ParentOf(to)));
  SimInode::Entries change{{NameOf(from), nullptr}};
  if (source != target) source->Change(std::exchange(change, {}));
  change[NameOf(to)] = node;
  target->Change(std::move(change));
  return Status::Ok();
}

Status SimFileSystem::Link(const std::string& from, const std::string& to) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kLink, from));
  const std::shared_ptr<SimInode> node = Find(from);
  if (!node) return Missing(from);
  if (node->is_directory) return Error(StatusCode::kUnsupported, from, " is a directory");
  if (Find(to)) return Error(StatusCode::kIoError, to, " exists");
  SYNOD_ASSIGN_OR_RETURN(const auto parent, FindDirectory(ParentOf(to)));
  parent->Change({{NameOf(to), node}});
  return Status::Ok();
}

Status SimFileSystem::Remove(const std::string& path) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kRemove, path));
  if (Find(path)) Find(ParentOf(path))->Change({{NameOf(path), nullptr}});
  return Status::Ok();
}

Status SimFileSystem::SyncDirectory(const std::string& directory) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kSyncDirectory, directory));
  SYNOD_ASSIGN_OR_RETURN(const auto node, FindDirectory(directory));
  node->Sync();
  return Status::Ok();
}

Result<std::uint64_t> SimFileSystem::FreeBytes(const std::string& directory) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kFreeBytes, directory));
  SYNOD_RETURN_IF_ERROR(FindDirectory(directory).status());
  return CountFreeBytes();
}

Result<std::uint64_t> SimFileSystem::Fingerprint(const std::string& path) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kOpen, path));
  const std::shared_ptr<SimInode> node = Find(path);
  if (!node) return Missing(path);
  return node->fingerprint;
}

Status SimFileSystem::CheckWritable(const std::string& directory) {
  SYNOD_ASSIGN_OR_RETURN(const Lock lock, Begin(Operation::kCheckWritable, directory));
  return FindDirectory(directory).status();
}

std::unique_ptr<SimFileSystem> SimFileSystem::Copy(CopyKind kind, std::uint64_t seed) const {
  const Lock lock(mutex_);
  auto copy = std::make_unique<SimFileSystem>(seed);
  copy->root_ = root_->Copy(kind == CopyKind::kFiles ? &copy->random_ : nullptr);
  return copy;
}

std::uint64_t SimFileSystem::CountUsedBytes() const {
  std::set<const SimInode*> seen;
  return root_->UsedBytes(seen, like_zfs_);
}

std::uint64_t SimFileSystem::CountFreeBytes() const {
  return capacity_ >= kUnlimited ? kUnlimited : capacity_ - std::min(capacity_, CountUsedBytes());
}

void SimFileSystem::ActLikeZfs() {
  const Lock lock(mutex_);
  like_zfs_ = true;
}

void SimFileSystem::ActLikeXfs() {
  const Lock lock(mutex_);
  like_xfs_ = true;
}

std::uint64_t SimFileSystem::UsedBytes() const {
  const Lock lock(mutex_);
  return CountUsedBytes();
}

void SimFileSystem::SetCapacity(std::uint64_t bytes) {
  const Lock lock(mutex_);
  capacity_ = bytes;
}

void SimFileSystem::DropNextSync(std::string suffix, DroppedPages pages) {
  const Lock lock(mutex_);
  sync_to_drop_.emplace(std::move(suffix), pages);
}

void SimFileSystem::ShortenNextWrite(std::string suffix, StatusCode code) {
  const Lock lock(mutex_);
  write_to_shorten_.emplace(std::move(suffix), code);
}

void SimFileSystem::MakeUnreadable(const std::string& path, std::uint64_t offset) {
  const Lock lock(mutex_);
  const std::shared_ptr<SimInode> node = Find(path);
  SYNOD_CHECK(node);
  node->unreadable.insert(offset / kBlockBytes);
}

void SimFileSystem::ZeroBehindCache(const std::string& path, std::uint64_t offset) {
  const Lock lock(mutex_);
  const std::shared_ptr<SimInode> node = Find(path);
  SYNOD_CHECK(node);
  node->dropped[offset / kSectorBytes].clear();
}

void SimFileSystem::PowerCut() {
  const Lock lock(mutex_);
  root_->LosePower(random_);
  operations_left_ = -1;
  ++boot_;
  ++process_;
}

void SimFileSystem::ProcessCrash() {
  const Lock lock(mutex_);
  ++process_;
}

void SimFileSystem::CutPowerAfter(int operations) {
  const Lock lock(mutex_);
  if (operations_left_ != 0) operations_left_ = operations;
}

bool SimFileSystem::powered() const {
  const Lock lock(mutex_);
  return operations_left_ != 0;
}

void SimFileSystem::SetHook(Hook hook) {
  const Lock lock(mutex_);
  hook_ = std::move(hook);
}

std::uint64_t SimFileSystem::syncs() const {
  const Lock lock(mutex_);
  return syncs_;
}

std::uint64_t SimFileSystem::mutations() const {
  const Lock lock(mutex_);
  return mutations_;
}

std::string SimFileSystem::Contents(const std::string& path) const {
  const Lock lock(mutex_);
  const std::shared_ptr<SimInode> node = Find(path);
  SYNOD_CHECK(node);
  return node->Read(0, node->size);
}

void SimFileSystem::SetContents(const std::string& path, std::string_view bytes) {
  {
    const Lock lock(mutex_);
    std::shared_ptr<SimInode>& node = FindDirectory(ParentOf(path)).value()->entries[NameOf(path)];
    if (!node) node = std::make_shared<SimInode>();
    node->sectors.clear();
    node->dropped.clear();
    node->size = 0;
    node->Write(0, bytes);
  }
  WriteBack(path);
}

std::vector<std::string> SimFileSystem::Names(const std::string& directory) const {
  const Lock lock(mutex_);
  std::vector<std::string> names;
  if (const std::shared_ptr<SimInode> node = Find(directory)) {
    for (const auto& [name, child] : node->entries) names.push_back(name);
  }
  return names;
}

bool SimFileSystem::Exists(const std::string& path) const {
  const Lock lock(mutex_);
  return Find(path) != nullptr;
}

void SimFileSystem::Erase(const std::string& path) {
  const Lock lock(mutex_);
  if (!Find(path)) return;
  const std::shared_ptr<SimInode> parent = Find(ParentOf(path));
  parent->entries.erase(NameOf(path));
  parent->Sync();
}

void SimFileSystem::WriteBack(const std::string& path) {
  const Lock lock(mutex_);
  const std::shared_ptr<SimInode> node = Find(path);
  SYNOD_CHECK(node);
  node->Sync();
  Find(ParentOf(path))->Sync();
}

}  // namespace synod::test
