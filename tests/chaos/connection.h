// Clients of the nodes. Unlike test::Client, they reach other hosts and give up quickly.
#pragma once

#include <hiredis/hiredis.h>

#include <string>
#include <vector>

namespace synod::chaos {

inline constexpr int kClientPort = 6379;
inline constexpr const char* kPassword = "the-password-of-the-chaos-test-0123";
inline constexpr int kNodeTimeoutSeconds = 2;  // A client waits one more.

// The node's address on the run's own network.
std::string HostOf(int node);

class Connection {
 public:
  explicit Connection(int node) : node_(node) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { Close(); }

  // Connects and shows the password, unless it is connected.
  bool Open();

  // A reply as in Operation, or "*[$a][$b]". kNoReply also closes the connection, so that a late
  // reply is not taken for the next.
  std::string Call(const std::vector<std::string>& words);

  int node() const { return node_; }

 private:
  void Close();

  int node_;
  redisContext* context_ = nullptr;
};

}  // namespace synod::chaos
