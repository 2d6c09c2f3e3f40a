// Builds histories for the checker by hand.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "sim/checker.h"

namespace synod::sim {

inline constexpr NodeId kA{1}, kB{2};

class CheckerTest : public ::testing::Test {
 protected:
  struct At {
    std::uint64_t instance;
    std::uint64_t term = 1;
    int second = 0;
    void* context = nullptr;
  };

  Call& Propose(Call call = {}) {
    call.node = kA;
    return checker_.BeginProposal(call);
  }
  void Execute(NodeId node, const Call& call, const At& at) {
    const std::string value = call.Value();
    const std::chrono::system_clock::time_point time{std::chrono::seconds(at.second)};
    checker_.OnExecute(node, call.smid,
                       {value, {}, {at.instance, 0}, Term{at.term}, time, call.node, at.context},
                       "result");
  }
  void Succeed(Call& call, std::uint64_t instance) {
    checker_.EndProposal(call, Receipt{"result", {instance, 0}, Term{1}});
  }
  void Fail(Call& call, StatusCode code = StatusCode::kDeadlineExceeded) {
    checker_.EndProposal(call, Status(code, ""));
  }
  Call& Commit(std::uint64_t instance, const Call& request = {}) {
    Call& call = Propose(request);
    Execute(kA, call, {instance});
    Succeed(call, instance);
    return call;
  }
  void Read(const Call& call, std::uint64_t count) {
    checker_.EndRead(checker_.BeginRead(call), count);
  }

  // The history so far is good, and `step` spoils it.
  void ExpectRejected(const char* complaint, const std::function<void()>& step) {
    ASSERT_EQ(checker_.violation(), "");
    step();
    EXPECT_THAT(checker_.violation(), ::testing::HasSubstr(complaint));
  }

  Checker checker_;
};

}  // namespace synod::sim
