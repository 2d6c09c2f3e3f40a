// Real nodes with admin servers, and clients for them. A failure of the harness is an exception.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cluster/process.h"
#include "synod/plugins/admin.h"
#include "synod/synod.h"

namespace synod::test {

using Json = nlohmann::json;
using ::testing::HasSubstr;

inline constexpr Smid kPuppet{1};
inline constexpr const char* kToken = "0123456789abcdef0123456789abcdef";

struct Reply {
  long code = 0;  // Zero without an answer.
  std::string headers;
  std::string body;

  Json json() const { return Json::parse(body); }
};

Reply Fetch(const std::string& method, const std::string& url, const std::string& body = "",
            const std::vector<std::string>& headers = {});

// Whether `reply` is an error of the API with this HTTP status, whose message has `words`.
::testing::AssertionResult Refused(const Reply& reply, long code, const std::string& words);

// A connection to a loopback port that sends what it is told to, when it is told to.
class RawClient {
 public:
  explicit RawClient(const std::string& address);
  RawClient(const RawClient&) = delete;
  RawClient& operator=(const RawClient&) = delete;
  ~RawClient();

  bool Send(const std::string& bytes) const;

  // All that arrives until the server closes the connection.
  std::string ReadToEnd() const;

 private:
  int socket_;
};

// How a node's state machines behave. While `faulty`, the value "fail X" fails with the message X,
// "throw X" throws it, and "block" does not return.
struct Strings {
  std::atomic<bool> faulty = false;
  std::atomic<bool> snapshots_hang = false;
  std::atomic<int> failing_snapshot = -1;  // A group.
  std::atomic<int> no_snapshot = -1;
};

class KeptLog final : public Logger {
 public:
  void Log(LogLevel level, std::string_view message) override;
  std::string text() const;

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

struct ServedNode {
  ~ServedNode() { strings->faulty = strings->snapshots_hang = false; }

  // Replaces the admin server. Without an address, it takes a free port.
  Status Serve(AdminOptions options);

  // A file in the node's temporary directory.
  std::string Write(const std::string& name, const std::string& content) const;

  std::string Url(const std::string& path) const { return "http://" + admin->address() + path; }

  // These take a path under /api/v1/. Change shows the token.
  Json Get(const std::string& path) const;
  Reply Change(const std::string& path, const std::string& body = "",
               const std::string& method = "POST") const;

  // Starts a job, and returns it once it has ended.
  Json RunJob(const std::string& path, const std::string& body = "") const;
  Json AwaitJob(const Reply& started) const;

  // Proposes a value, and waits until it has made the group fail here.
  void Break(int group, const std::string& value) const;

  TemporaryDirectory directory;
  std::shared_ptr<Strings> strings = std::make_shared<Strings>();
  std::shared_ptr<KeptLog> log = std::make_shared<KeptLog>();
  std::shared_ptr<PrometheusMetrics> metrics = PrometheusMetrics::Create().value();
  std::unique_ptr<PNode> node;
  std::unique_ptr<AdminServer> admin;
};

using Tweak = std::function<void(Options&)>;

// For tests that wait until a node is missed.
inline void ShortLease(Options& options) { options.lease = std::chrono::seconds(1); }

// Nodes from 1 on, with kToken. The first `founders` are ready, and the others have joined.
class ServedCluster {
 public:
  ServedCluster(int founders, std::uint64_t groups, const Tweak& tweak = {}, int joiners = 0);

  ServedNode& operator[](int id) { return *nodes_.at(id - 1); }
  void Stop(int id) { nodes_.at(id - 1).reset(); }

 private:
  std::vector<std::unique_ptr<ServedNode>> nodes_;
};

}  // namespace synod::test
