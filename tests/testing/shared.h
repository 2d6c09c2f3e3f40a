// What the tests of synod::testing share.
#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "log_storage_page.h"
#include "state_machines_page.h"
#include "support/must.h"
#include "synod/testing/test_cluster.h"

namespace synod::test {

using ::synod::testing::MemoryLog;
using ::synod::testing::TestCluster;

inline constexpr GroupId kGroup{0};
inline constexpr NodeId kOne{1};
inline constexpr NodeId kTwo{2};
inline constexpr NodeId kThree{3};
inline constexpr std::chrono::minutes kPatience{1};

inline ::testing::Matcher<std::string> Says(StatusCode code, const std::string& text) {
  return ::testing::AllOf(::testing::StartsWith(std::string(ToString(code))),
                          ::testing::HasSubstr(text));
}

inline std::string Propose(const TestCluster& cluster, NodeId via, Smid smid,
                           std::string_view value, GroupId group = kGroup) {
  return Must(cluster.node(via)->Propose(group, smid, value, {kPatience})).result;
}

inline std::string Read(const TestCluster& cluster, NodeId via, Smid smid, std::string_view query,
                        GroupId group = kGroup) {
  return Must(cluster.node(via)->Read(group, smid, query, {kPatience}));
}

// Passes every call on, for a test to change some.
class StorageProxy : public LogStorage {
 public:
  explicit StorageProxy(std::unique_ptr<LogStorage> inner) : inner_(std::move(inner)) {}

  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions& options) override {
    return inner_->Write(records, options);
  }
  Result<std::vector<Bytes>> ReadEntries(const LogRange& range,
                                         const ReadEntriesOptions& options) override {
    return inner_->ReadEntries(range, options);
  }
  Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) override {
    return inner_->ReadState(group, key);
  }
  Status Trim(const LogRange& range) override { return inner_->Trim(range); }
  Result<std::uint64_t> Size(const LogRange& range) override { return inner_->Size(range); }

 private:
  const std::unique_ptr<LogStorage> inner_;
};

}  // namespace synod::test

#define EXPECT_FAILS(status, code, text) \
  EXPECT_THAT((status).ToString(), ::synod::test::Says(::synod::StatusCode::code, text))
