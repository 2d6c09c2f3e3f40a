#include <sstream>
#include <string>

#include "bench/machines.h"

namespace bench {
namespace {

class LedgerMachine final : public synod::StateMachine, public Auditable {
 public:
  LedgerMachine(bool snapshots, std::size_t kept_bytes)
      : snapshots_(snapshots), kept_(kept_bytes, '\0') {}

  synod::Result<std::string> Execute(const synod::Command& command) override {
    Advance(last_, command.position);
    if (!kept_.empty()) Keep(command.value);
    audit_.ledger.Add(command.position, command.value);
    ++audit_.executed;
    return std::string();
  }

  synod::Result<std::string> Query(std::string_view /*query*/) const override {
    return std::to_string(audit_.ledger.count);
  }

  synod::Result<synod::Snapshot> TakeSnapshot() override {
    if (!snapshots_) return StateMachine::TakeSnapshot();
    std::ostringstream text;
    text << audit_.ledger.count << ' ' << audit_.ledger.digest << ' ' << last_.instance << ' '
         << last_.index;
    return synod::Snapshot([text = text.str(), kept = kept_](synod::SnapshotWriter& out) {
      synod::Status added = out.Append("ledger", text);
      return added.ok() && !kept.empty() ? out.Append("values", kept) : added;
    });
  }

  synod::Status Restore(synod::SnapshotReader& in) override {
    const synod::Result<std::string> saved = in.ReadAll("ledger");
    if (!saved.ok()) return saved.status();
    std::istringstream text(saved.value());
    text >> audit_.ledger.count >> audit_.ledger.digest >> last_.instance >> last_.index;
    if (!text) throw std::logic_error("a snapshot came back changed");
    if (!kept_.empty()) {
      synod::Result<std::string> values = in.ReadAll("values");
      if (!values.ok()) return values.status();
      kept_ = std::move(values).value();
    }
    ++audit_.restores;
    return synod::Status::Ok();
  }

  Audit TakeAudit() const override {
    Audit audit = audit_;
    audit.state_bytes = kept_.size();
    if (!kept_.empty()) audit.state_hash = XXH3_64bits(kept_.data(), kept_.size());
    return audit;
  }

 private:
  // Values of one size overwrite each other in a ring.
  void Keep(std::string_view value) {
    const std::size_t offset = audit_.ledger.count * value.size() % kept_.size();
    value.copy(&kept_[offset], kept_.size() - offset);
  }

  const bool snapshots_;
  std::string kept_;
  synod::Position last_;
  Audit audit_;
};

}  // namespace

std::unique_ptr<synod::StateMachine> NewLedgerMachine(bool snapshots, std::size_t kept_bytes) {
  return std::make_unique<LedgerMachine>(snapshots, kept_bytes);
}

}  // namespace bench
