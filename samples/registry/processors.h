// The three state machines of each group. A command names an operation, a service and an id.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "registry/shard.h"
#include "synod/options.h"

namespace registry {

// Options::application_version. Release 1.0 counts as 0, and cannot execute format 2.
constexpr std::uint64_t kApplicationVersion = 1;

// Keeps one table of the shard.
class Processor : public web::JsonMachine {
 public:
  Processor(std::shared_ptr<Shard> shard, Table Shard::* table, const char* kind)
      : shard_(std::move(shard)), table_((*shard_).*table), kind_(kind) {}

  // A read of any of the three sees them all.
  Shard& shard() const { return *shard_; }

 protected:
  struct Order {
    const Json& request;
    std::string operation;
    std::string service;
    std::string id;
    Expiry::Time time;
  };

  // Makes `record` the row, or removes the row if it is null. A zero stamp means a new one.
  void Store(const Order& order, const std::string& id, Json record, Revision stamp = 0);

  // False if the command is a verdict of the master that something has overtaken.
  static bool Stands(const Order& order, Revision stamp);

  void RequireService(const Order& order) const;
  std::vector<web::Line> Freeze() const override;
  void Load(const std::vector<web::Line>& lines) override;

 private:
  int latest_format() const final;
  Json Apply(const Json& request, const synod::Command& command) final;
  virtual Json Add(const Order& order) = 0;
  virtual Json Change(const Order& order) = 0;
  virtual Json Delete(const Order& order);  // Removes the row, if there is one.

  const std::shared_ptr<Shard> shard_;
  Table& table_;
  const char* const kind_;
};

// The command that moves all of a group's revisions up to its instance. Release 1.0 waits at it.
std::string EncodeLeap();

// The command that says how long the unused is kept. Release 1.0 waits at it too.
std::string EncodeGrace(std::chrono::milliseconds grace);

// `changes` must outlive the node.
void RegisterProcessors(synod::Options& options, ServiceChanges& changes);

}  // namespace registry
