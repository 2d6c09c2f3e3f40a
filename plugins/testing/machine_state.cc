#include "machine_state.h"

#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "wording.h"

namespace synod::testing {
namespace {

class PartsInMemory final : public SnapshotWriter {
 public:
  Status Append(std::string_view name, std::string_view bytes) override {
    parts_[std::string(name)] += bytes;
    return Status::Ok();
  }

  Status AddFile(std::string_view name, const std::string& path) override {
    const std::ifstream file(path, std::ios::binary);
    if (!file) return {StatusCode::kIoError, "cannot read " + path};
    return Append(name, Words(file.rdbuf()));
  }

  std::string Joined() const {
    std::string all;
    for (const auto& [name, bytes] : parts_) all += Words(name, '[', bytes.size(), "]=") + bytes;
    return all;
  }

 private:
  std::map<std::string, std::string> parts_;
};

Result<std::string> SnapshotAsText(StateMachine& machine) {
  if (dynamic_cast<OnDiskStateMachine*>(&machine) != nullptr) {
    return Status(StatusCode::kUnsupported, "equal states on disk may have different files");
  }
  Result<Snapshot> snapshot = machine.TakeSnapshot();
  if (!snapshot.ok()) return snapshot.status();
  PartsInMemory parts;
  if (Status written = snapshot.value().WriteTo(parts); !written.ok()) return written;
  return parts.Joined();
}

class ItemsInMemory final : public DigestWriter {
 public:
  Status Add(std::string_view key, std::string_view value) override {
    items_.emplace(key, value);
    return Status::Ok();
  }

  std::string Joined() const {
    std::string all;
    for (const auto& [key, value] : items_) all += Words(key, '[', value.size(), "]=", value, ' ');
    return all;
  }

 private:
  std::multiset<std::pair<std::string, std::string>> items_;
};

}  // namespace

Result<MachineState> StateOf(Smid smid, StateMachine& machine,
                             const decltype(TestClusterOptions::describe)& describe) {
  MachineState state;
  if (Result<Digest> digest = machine.TakeDigest(); digest.ok()) {
    ItemsInMemory items;
    if (Status listed = digest.value().WriteTo(items); !listed.ok()) return listed;
    state.digest_version = digest.value().version();
    state.digest_items = items.Joined();
    if (!describe) return state;
  } else if (digest.status().code() != StatusCode::kUnsupported) {
    return digest.status();
  }
  Result<std::string> text = describe ? describe(smid, machine) : SnapshotAsText(machine);
  if (!text.ok()) return text.status();
  state.description = std::move(text).value();
  return state;
}

std::string DifferenceOf(const MachineState& left, const MachineState& right) {
  if (left.description && right.description && left.description != right.description) {
    return Contrast(*left.description, *right.description);
  }
  if (left.digest_version != right.digest_version || left.digest_items == right.digest_items) {
    return {};
  }
  return "the digests: " + Contrast(left.digest_items, right.digest_items);
}

}  // namespace synod::testing
