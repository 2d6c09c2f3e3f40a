#pragma once

#include <cstdint>

namespace synod::storage {

// Decides when a log that has fallen idle gets one more write. That write carries the appends that
// asked for no sync. If there are none it is a seal: a write without records, which summarizes the
// one before and shows that it was synced. Not thread-safe.
class IdleSealer {
 public:
  // Whether the log's last write holds no records. A damaged segment also clears it, to get a seal.
  bool sealed() const { return sealed_; }
  void set_sealed(bool sealed) { sealed_ = sealed; }

  void OnWritten(bool had_records) {
    sealed_ = !had_records;
    state_ = State::kJustWrote;
  }

  // The log is idle if a whole tick has passed without a write, and none is under way.
  void Tick(bool writer_awake, bool has_unsynced_appends) {
    if (state_ == State::kJustWrote) {
      state_ = State::kQuiet;
    } else if (!writer_awake) {
      state_ = has_unsynced_appends || !sealed_ ? State::kWriteDue : State::kQuiet;
    }
  }

  bool write_due() const { return state_ == State::kWriteDue; }

  // As the writer begins a write: whether that must be made as a seal.
  bool TakeSeal(bool has_records) {
    if (!write_due()) return false;
    state_ = State::kQuiet;
    return !has_records && !sealed_;
  }

 private:
  // A write leads to kJustWrote, the next tick to kQuiet, and the one after that to kWriteDue if
  // anything is left to sync or seal. TakeSeal leads from there to kQuiet.
  enum class State : std::uint8_t { kJustWrote, kQuiet, kWriteDue };

  State state_ = State::kQuiet;
  bool sealed_ = true;
};

}  // namespace synod::storage
