// A load on synod-kv that shows any write that was lost or executed twice.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "cluster/client.h"

namespace synod::test {

// Increments one key and appends numbers to another, through one node, and notes the outcomes.
class Writer {
 public:
  Writer(int port, int name)
      : counter_("counter" + std::to_string(name)),
        list_("list" + std::to_string(name)),
        thread_([this, port](const std::stop_token& stop) { Run(port, stop); }) {}

  int acknowledged() const { return increments_; }

  void Stop() { thread_ = {}; }

  // These are for after Stop.
  const std::set<std::string>& failures() const { return failures_; }

  void Check(Client& client) const {
    const int count = std::stoi(client.Call({"GET", counter_}).substr(1));
    EXPECT_GE(count, last_count_) << counter_ << " lost an increment";
    EXPECT_LE(count, increments_ + unknown_increments_) << counter_ << " had one twice";

    std::vector<int> certain;
    std::set<int> unseen = unknown_appends_;
    std::istringstream stored(client.Call({"GET", list_}).substr(1));
    for (int number = 0; stored >> number;) {
      if (unseen.erase(number) == 0) certain.push_back(number);
    }
    EXPECT_EQ(certain, appends_) << list_;
  }

 private:
  static bool IsUnknown(const std::string& reply) {
    return reply.starts_with("-UNKNOWN ") || !(reply.starts_with(':') || reply.starts_with('-'));
  }

  std::string Call(Client& client, const std::vector<std::string>& words) {
    std::string reply = client.Call(words);
    if (!reply.starts_with(':')) failures_.insert(reply);
    return reply;
  }

  void Run(int port, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      Client client(port);
      while (!stop.stop_requested() && client.connected() && Increment(client) && Append(client)) {
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  bool Increment(Client& client) {
    const std::string reply = Call(client, {"INCR", counter_});
    if (IsUnknown(reply)) ++unknown_increments_;
    if (!reply.starts_with(':')) return false;
    const int count = std::stoi(reply.substr(1));
    EXPECT_GT(count, last_count_) << counter_ << " lost an increment";
    EXPECT_LE(count, ++increments_ + unknown_increments_) << counter_ << " had one twice";
    last_count_ = count;
    return true;
  }

  bool Append(Client& client) {
    const std::string reply = Call(client, {"APPEND", list_, std::to_string(++number_) + ' '});
    if (IsUnknown(reply)) unknown_appends_.insert(number_);
    if (!reply.starts_with(':')) return false;
    appends_.push_back(number_);
    return true;
  }

  std::string counter_;
  std::atomic<int> increments_ = 0;
  int unknown_increments_ = 0;
  int last_count_ = 0;

  std::string list_;
  int number_ = 0;
  std::vector<int> appends_;
  std::set<int> unknown_appends_;

  std::set<std::string> failures_;

  std::jthread thread_;
};

}  // namespace synod::test
