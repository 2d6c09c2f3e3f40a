#include <sstream>
#include <string>

#include "bench/machines.h"

namespace bench {
namespace {

class LedgerMachine final : public synod::StateMachine, public Auditable {
 public:
  explicit LedgerMachine(bool snapshots) : snapshots_(snapshots) {}

  synod::Result<std::string> Execute(const synod::Command& command) override {
    Advance(last_, command.position);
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
    return synod::Snapshot(
        [text = text.str()](synod::SnapshotWriter& out) { return out.Append("ledger", text); });
  }

  synod::Status Restore(synod::SnapshotReader& in) override {
    const synod::Result<std::string> saved = in.ReadAll("ledger");
    if (!saved.ok()) return saved.status();
    std::istringstream text(saved.value());
    text >> audit_.ledger.count >> audit_.ledger.digest >> last_.instance >> last_.index;
    if (!text) throw std::logic_error("a snapshot came back changed");
    ++audit_.restores;
    return synod::Status::Ok();
  }

  Audit TakeAudit() const override { return audit_; }

 private:
  const bool snapshots_;
  synod::Position last_;
  Audit audit_;
};

}  // namespace

std::unique_ptr<synod::StateMachine> NewLedgerMachine(bool snapshots) {
  return std::make_unique<LedgerMachine>(snapshots);
}

}  // namespace bench
