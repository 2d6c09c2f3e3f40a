// A state machine whose commands, results and snapshots are JSON.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "synod/pnode.h"
#include "web/parameters.h"

namespace web {

// Never changed, so that snapshots and readers can share it with the state.
using SharedJson = std::shared_ptr<const Json>;

constexpr int kFirstFormat = 1;

// One entry of a snapshot, and of a digest.
struct Line {
  Json key;
  SharedJson value;
};

class JsonMachine : public synod::StateMachine {
 public:
  synod::Result<std::string> Execute(const synod::Command& command) final;
  synod::Result<synod::Snapshot> TakeSnapshot() final;
  synod::Status Restore(synod::SnapshotReader& in) final;
  synod::Result<synod::Digest> TakeDigest() final;

 private:
  // It waits at a command or a snapshot of a later format.
  virtual int latest_format() const { return kFirstFormat; }

  // The earliest format that can hold the present state.
  virtual int snapshot_format() const { return kFirstFormat; }

  // A Refusal becomes the command's result. It must be thrown before anything has changed.
  virtual Json Apply(const Json& request, const synod::Command& command) = 0;

  // The lines are turned into text later, beside Execute and reads. They hold all that is
  // replicated and nothing else, in an order that is the same on every replica.
  virtual std::vector<Line> Freeze() const = 0;
  virtual void Load(const std::vector<Line>& lines) = 0;
};

std::string EncodeCommand(Json request, int format = kFirstFormat);

// What Apply returned. It throws what Apply threw, or a Refusal for a call that failed.
Json DecodeResult(synod::Result<synod::Receipt> receipt);

}  // namespace web
