// PNode::TellMaster.
#include <future>

#include "node/harness.h"

namespace synod::test {
namespace {

constexpr Smid kListener{2};

class NoteTaker final : public StateMachine {
 public:
  Result<std::string> Execute(const Command&) override { return std::string(); }
  Result<std::string> Query(std::string_view) const override { return heard_; }
  void OnNote(const Note& note) override {
    if (note.value == "throw") throw std::runtime_error("a bad note");
    heard_ += '<' + std::to_string(note.sender.value()) + ':' + std::string(note.value) + '>';
  }

 private:
  std::string heard_;
};

class NotesTest : public testing::Test {
 public:
  NotesTest() {
    cluster.Configure([](Options& options) {
      options.RegisterStateMachine(kListener,
                                   [](GroupId) { return std::make_unique<NoteTaker>(); });
    });
  }

  std::string HeardBy(int id) { return Must(cluster.node(id).Read(kGroup, kListener, "")); }

  // A note may be lost, so this repeats it.
  bool Arrives(int from, int at, const std::string& text) {
    return Eventually([&] {
      EXPECT_TRUE(cluster.node(from).TellMaster(kGroup, kListener, text).ok());
      return HeardBy(at).find('<' + std::to_string(from) + ':' + text + '>') != std::string::npos;
    });
  }

  Cluster cluster{3};
};

TEST_F(NotesTest, ReachTheMasterOfTheMomentAloneAndNotTheLog) {
  cluster.options(3).master_priority = 0;
  cluster.StartAll();
  for (const int master : {1, 2}) {
    Must(cluster.node(3).TransferMaster(kGroup, NodeId{master}));
    EXPECT_TRUE(cluster.node(3).TellMaster(kGroup, kJournal, "ignored").ok());
    for (const int from : {1, 2, 3}) EXPECT_TRUE(Arrives(from, master, "hello"));
    EXPECT_TRUE(Arrives(3, master, std::string(kMaxNoteBytes, 'x')));
  }
  EXPECT_EQ(HeardBy(3), "");
  EXPECT_TRUE(Eventually([&] {
    EXPECT_TRUE(cluster.node(3).TellMaster(kGroup, kListener, "throw").ok());
    return cluster.log().Said("a bad note");
  }));
  EXPECT_THAT(Must(cluster.node(2).ReadLog(kGroup, {})).commands, testing::IsEmpty());
}

TEST_F(NotesTest, AreDroppedWithoutAMasterAndKeepNoMemory) {
  PNode& node = cluster.Start(1);
  for (int i = 0; i < 100; ++i) EXPECT_TRUE(node.TellMaster(kGroup, kListener, "early").ok());
  EXPECT_TRUE(Eventually([&] { return Must(node.GetNodeStatus()).queued_bytes == 0; }));
  cluster.Start(2);
  cluster.Start(3);
  EXPECT_EQ(HeardBy(cluster.AwaitMaster()), "");
}

TEST_F(NotesTest, AFloodLeavesRoomForTheMastersOwnCalls) {
  cluster.options(1).memory_budget_bytes = std::size_t{64} << 20;
  cluster.Configure([](Options& options) { options.lease = std::chrono::seconds(2); });
  cluster.StartAll();
  Must(cluster.node(2).TransferMaster(kGroup, kOne));
  std::promise<void> release;
  const auto block = [limiter = release.get_future()](NoteTaker&) { return limiter.wait(), true; };
  cluster.node(1).ReadWithAsync<NoteTaker>(kGroup, kListener, std::cref(block), [](Result<bool>) {},
                                           {.consistency = Consistency::kLocal});
  const std::string note(kMaxNoteBytes, 'x');
  for (int i = 0; i < 1000; ++i) {
    // The master answers the wait from its loop, which has then taken the note.
    static_cast<void>(cluster.node(2).TellMaster(kGroup, kListener, note));
    if (i % 20 == 0)
      Must(cluster.node(2).WaitFor(kGroup, {}, {.consistency = Consistency::kLinearizable}));
  }
  std::promise<Status> outcome;
  cluster.node(1).ProposeAsync(kGroup, kJournal, note + note, [&](Result<Receipt> receipt) {
    outcome.set_value(receipt.status());
  });
  release.set_value();
  EXPECT_THAT(outcome.get_future().get(), FailsWith(StatusCode::kOk, ""));
}

TEST_F(NotesTest, AWrongCallIsRefused) {
  PNode& node = cluster.Start(1);
  EXPECT_THAT(node.TellMaster(GroupId{9}, kListener, ""), FailsWith(StatusCode::kUnknownGroup, ""));
  EXPECT_THAT(node.TellMaster(kGroup, Smid{9}, ""),
              FailsWith(StatusCode::kUnknownStateMachine, ""));
  EXPECT_THAT(node.TellMaster(kGroup, kListener, std::string(kMaxNoteBytes + 1, 'x')),
              FailsWith(StatusCode::kValueTooLarge, "65536"));
  ASSERT_TRUE(node.Stop().ok());
  EXPECT_THAT(node.TellMaster(kGroup, kListener, ""), FailsWith(StatusCode::kStopped, ""));
}

}  // namespace
}  // namespace synod::test
