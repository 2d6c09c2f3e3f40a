// State machines that keep their state in LevelDB. Link synod::leveldb. See docs/leveldb.md.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "synod/export.h"
#include "synod/options.h"
#include "synod/state_machine.h"

namespace synod {

namespace ldb {
class Replica;
}  // namespace ldb

// A number as 8 bytes, big-endian, so that keys sort by it.
inline constexpr std::size_t kNumberBytes = 8;
SYNOD_EXPORT std::string EncodeNumber(std::uint64_t number);
SYNOD_EXPORT std::uint64_t DecodeNumber(std::string_view bytes);  // Of at most the first 8.

// A key and its value together. More is an exception, which stops the group.
inline constexpr std::size_t kMaxRowBytes = std::size_t{1} << 30;

// One group's keys and timers, lent for the length of one call. Keys and values are any bytes.
// Reads see all changes so far.
//
// No method returns an error. If the disk fails, an exception ends the call that was lent the keys,
// and undoes its changes. A command is then tried again, and a read fails.
class SYNOD_EXPORT Keys {
 public:
  // Returns whether to go on.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;

  virtual ~Keys() = default;

  virtual std::optional<std::string> Get(std::string_view key) const = 0;

  // Visits the keys that start with `prefix`, in order, from the first that is not below `from`.
  // The visitor may change keys.
  virtual void Scan(std::string_view prefix, std::string_view from, const Visitor& visit) const = 0;

  virtual void Put(std::string_view key, std::string value) = 0;
  virtual void Delete(std::string_view key) = 0;

  // Has OnTimer called once the group's time has reached `time`. It replaces a timer of that name.
  // Timers are replicated like keys, but have names of their own.
  virtual void SetTimer(std::string_view name, std::chrono::system_clock::time_point time) = 0;
  virtual void CancelTimer(std::string_view name) = 0;

  // Undoes all that this call of Apply or OnTimer has changed.
  virtual void RollBack() = 0;
};

// An on-disk state machine that needs only Apply and Answer. It stores positions, writes batches,
// syncs, streams snapshots, restores, takes digests, and deletes the keys of a group that leaves or
// is destroyed. Register it with RegisterLevelDbStateMachine.
class SYNOD_EXPORT LevelDbStateMachine : public OnDiskStateMachine {
 public:
  LevelDbStateMachine();
  LevelDbStateMachine(const LevelDbStateMachine&) = delete;
  LevelDbStateMachine& operator=(const LevelDbStateMachine&) = delete;
  ~LevelDbStateMachine() override;

  // Takes the place of Execute. Its changes are atomic, and an error or exception undoes them.
  virtual Result<std::string> Apply(const Command& command, Keys& keys) = 0;

  // Takes the place of Query.
  virtual Result<std::string> Answer(std::string_view /*query*/, const Keys& /*keys*/) const {
    return {StatusCode::kUnsupported, "this state machine does not implement Answer"};
  }

  // Like Apply, for a timer that is due, and has been removed. Timers come in the order of their
  // times, and several may share one command.
  virtual Status OnTimer(const Command& /*command*/, std::string_view /*name*/, Keys& /*keys*/) {
    return {StatusCode::kUnsupported, "this state machine does not implement OnTimer"};
  }

  // For a machine that keeps in memory something that follows from its keys. It is called before
  // the keys are first used, and again after a restore and after a command that has failed.
  virtual void Load(const Keys& /*keys*/) {}

  // Returns `read(keys)`, or why the keys cannot be read. For the function of PNode::ReadWith.
  template <typename F, typename T = std::invoke_result_t<F&, const Keys&>>
  Result<T> ReadKeys(F read) const {
    std::optional<T> answer;
    const Status status = Inspect([&](const Keys& keys) { answer.emplace(read(keys)); });
    if (!status.ok()) return status;
    return std::move(*answer);
  }

  // These two run the timers. A machine that has none may override both, and call Execute.
  std::optional<std::chrono::system_clock::time_point> NextWakeUp() const override;
  Status WakeUp(const Command& command) override;

  Result<std::string> Execute(const Command& command) final;
  Result<std::string> Query(std::string_view query) const final;
  Result<Position> StoredPosition() final;
  Status EndBatch() final;
  Status MakeDurable() final;
  Result<Snapshot> TakeSnapshot() final;
  Status Restore(SnapshotReader& in) final;
  Result<Digest> TakeDigest() final;
  Result<std::uint64_t> StoredCluster() final;
  Status StoreCluster(std::uint64_t cluster_id) final;
  std::string Location() const final;
  Status DeleteFiles() final;

 private:
  friend class ldb::Replica;

  Status Inspect(const std::function<void(const Keys&)>& read) const;
  ldb::Replica& replica() const;

  std::unique_ptr<ldb::Replica> replica_;
};

struct LevelDbOptions {
  // Of the one database that holds all of this node's groups of the SMID. A relative path starts at
  // Options::data_dir. By default it is "leveldb-" and the SMID.
  std::string directory{};

  // The newest version of its data that the program reads. It refuses a database of a later one.
  std::uint32_t version = 1;

  // The least version that understands a key. The database has the highest of any key that was ever
  // written to it, and a snapshot with a key beyond `version` is refused. Null means 1.
  std::function<std::uint32_t(std::string_view key)> version_of{};

  // As in Digest: raise it when a release stores the same state in other keys or bytes.
  std::uint64_t digest_version = 1;
};

// As StateMachineFactory.
using LevelDbFactory = std::function<std::unique_ptr<LevelDbStateMachine>(GroupId)>;

// PNode::Start then opens the database too, and fails if it cannot. PNode::Stop closes it.
SYNOD_EXPORT void RegisterLevelDbStateMachine(Options& options, Smid smid, LevelDbFactory factory,
                                              LevelDbOptions leveldb = {});

}  // namespace synod
