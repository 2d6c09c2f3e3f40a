#include "synod/plugins/asio.h"

#include <gmock/gmock.h>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/io_context_strand.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <asio/version.hpp>
#include <atomic>
#include <future>
#include <numeric>
#include <thread>
#include <vector>

#if ASIO_VERSION >= 102600
#include <asio/any_completion_handler.hpp>
#include <asio/deferred.hpp>
#else
#include <asio/experimental/deferred.hpp>
#endif

#if ASIO_VERSION >= 103100
#include <asio/cancel_after.hpp>
#include <asio/cancel_at.hpp>
#endif

#include "asio_page.h"
#include "support/must.h"
#include "synod/testing/test_cluster.h"

namespace synod {
namespace {

using asio::cancellation_type;
using asio::use_awaitable;
using asio::use_future;
using test::Must;
#if ASIO_VERSION >= 102600
using asio::deferred;
#else
using asio::experimental::deferred;
#endif

constexpr GroupId kGroup{0};
constexpr std::chrono::minutes kPatience{1};
constexpr Position kFarAhead{1'000'000};

// Appends each value to a text. The value "hold" first waits for the test's leave.
struct Notes : StateMachine {
  explicit Notes(std::shared_future<void> leave) : released(std::move(leave)) {}

  Result<std::string> Execute(const Command& command) override {
    if (command.value == "hold") released.wait_for(kPatience);
    return text += command.value;
  }
  Result<std::string> Query(std::string_view query) const override {
    return std::string(query) + ":" + text;
  }

  std::shared_future<void> released;
  std::string text;
};

// A handler that keeps its result.
template <typename T>
auto Into(std::optional<Result<T>>& kept) {
  return [&kept](Result<T> result) {
    EXPECT_FALSE(kept.has_value());
    kept.emplace(std::move(result));
  };
}

class AsioTest : public ::testing::Test {
 protected:
  ~AsioTest() override { Release(); }

  void Release() { leave_.reset(); }

  // Returns once the node has called back for all earlier proposals.
  std::string Settle() { return Must(pnode_->Propose(kGroup, kNotes, "", {kPatience})).result; }

  void Run(asio::awaitable<void> coroutine) {
    auto ended = asio::co_spawn(*io_, std::move(coroutine), use_future);
    io_->run();
    ended.get();
  }

  std::unique_ptr<testing::TestCluster> StartCluster() {
    testing::TestClusterOptions options{.nodes = 1};
    options.configure = [released = leave_->get_future().share()](Options& node, const auto&) {
      node.RegisterStateMachine(kNotes,
                                [released](GroupId) { return std::make_unique<Notes>(released); });
    };
    auto cluster = Must(testing::TestCluster::Start(std::move(options)));
    Must(cluster->WaitForMaster(kGroup));
    return cluster;
  }

  std::optional<std::promise<void>> leave_{std::in_place};
  std::unique_ptr<testing::TestCluster> cluster_ = StartCluster();
  std::shared_ptr<PNode> pnode_ = cluster_->node(NodeId{1});
  std::optional<asio::io_context> io_{std::in_place};
  AsioNode node_{*pnode_, io_->get_executor()};
};

TEST_F(AsioTest, ThePagesExamplesWork) {
  ::testing::internal::CaptureStdout();
  Serve(*pnode_);
  Serve(*pnode_);
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "ada:hello\nada:hello\n");
  EXPECT_EQ(Checkpoint(node_).get().status().code(), StatusCode::kUnsupported);
}

asio::awaitable<void> AwaitEachCall(AsioNode node) {
  const std::thread::id thread = std::this_thread::get_id();
  const Receipt receipt = Must(co_await node.Propose(kGroup, kNotes, "a", use_awaitable));
  EXPECT_EQ(receipt.result, "a");
  EXPECT_EQ(std::this_thread::get_id(), thread);

  const auto read = co_await node.Read(kGroup, kNotes, "q", {.timeout = kPatience}, use_awaitable);
  EXPECT_EQ(Must(read), "q:a");
  const std::string suffix(100, '!');
  auto text = co_await node.ReadWith<Notes>(
      kGroup, kNotes,
      [&](Notes& notes) { return std::make_unique<std::string>(notes.text + suffix); },
      use_awaitable);
  EXPECT_EQ(*Must(std::move(text)), "a" + suffix);
  const auto reached = co_await node.WaitFor(kGroup, receipt.position, use_awaitable);
  EXPECT_GE(Must(reached), receipt.position);
  const LogPage page = Must(co_await node.ReadLog(kGroup, receipt.position, use_awaitable));
  EXPECT_EQ(page.commands.at(0).value, "a");
  const auto status = co_await node.Call(&PNode::GetClusterStatusAsync, use_awaitable);
  EXPECT_EQ(Must(status).nodes.size(), 1U);
  EXPECT_EQ(std::this_thread::get_id(), thread);
}

TEST_F(AsioTest, ACoroutineAwaitsEachCallOnItsOwnThread) { Run(AwaitEachCall(node_)); }

TEST_F(AsioTest, FuturesNeedNoRunningContextAndOptionsReachTheNode) {
  const auto code = [](auto future) { return future.get().status().code(); };
  constexpr std::chrono::milliseconds kBrief{1};
  const ReadOptions ahead{.timeout = kBrief, .at_least = kFarAhead};
  const auto size = [](Notes& notes) { return notes.text.size(); };
  EXPECT_EQ(code(node_.Propose(kGroup, kNotes, "a", {.if_term = Term{999}}, use_future)),
            StatusCode::kTermChanged);
  EXPECT_EQ(code(node_.Read(kGroup, kNotes, "", ahead, use_future)), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(code(node_.ReadWith<Notes>(kGroup, kNotes, size, ahead, use_future)),
            StatusCode::kDeadlineExceeded);
  EXPECT_EQ(code(node_.WaitFor(kGroup, kFarAhead, {kBrief}, use_future)),
            StatusCode::kDeadlineExceeded);
  const MemberChange change = MemberChange::Demote(NodeId{1});
  EXPECT_EQ(code(node_.Call(&PNode::ChangeMembersAsync, kGroup, change,
                            ChangeOptions{.if_version = 999}, use_future)),
            StatusCode::kVersionChanged);
}

TEST_F(AsioTest, ALazyCallOwnsItsArgumentsAndStartsWhenLaunched) {
  const std::string original(100, 'v');
  std::string value = original;
  ProposeOptions options{.request_id = original};
  auto operation = node_.Propose(kGroup, kNotes, value, options, deferred);
  value.assign(100, 'x');
  options.request_id.assign(100, 'x');
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(Must(std::move(operation)(use_future).get()).result, original);
  EXPECT_TRUE(Must(pnode_->Propose(kGroup, kNotes, "", {.request_id = original})).repeated);
}

TEST_F(AsioTest, APendingCallKeepsTheContextRunningForAMoveOnlyHandler) {
  std::string result;
  node_.Propose(kGroup, kNotes, "hold",
                [&, own = std::make_unique<std::string>("!")](Result<Receipt> receipt) {
                  result = receipt.value().result + *own;
                });
  EXPECT_EQ(io_->poll(), 0U);
  EXPECT_FALSE(io_->stopped());
  Release();
  io_->run();
  EXPECT_EQ(result, "hold!");
}

TEST_F(AsioTest, AStopEndsPendingCallsAndALaterRefusalDoesNotRunInsideItsCall) {
  std::optional<Result<Position>> pending;
  std::optional<Result<Receipt>> refused;
  node_.WaitFor(kGroup, kFarAhead, {kPatience}, Into(pending));
  Must(pnode_->Stop());
  asio::post(*io_, [&] {
    node_.Propose(kGroup, kNotes, "a", Into(refused));
    EXPECT_FALSE(refused.has_value());
  });
  io_->run();
  EXPECT_EQ(pending.value().status().code(), StatusCode::kStopped);
  EXPECT_EQ(refused.value().status().code(), StatusCode::kStopped);
}

TEST_F(AsioTest, HandlersRunOnTheirStrandInOrder) {
  constexpr int kCalls = 200;
  asio::thread_pool pool(3);
  const auto strand = asio::make_strand(pool);
  std::vector<int> order;
  for (int i = 0; i < kCalls; ++i) {
    node_.Propose(kGroup, kNotes, "a", asio::bind_executor(strand, [&, i](Result<Receipt> receipt) {
                    EXPECT_TRUE(receipt.ok());
                    EXPECT_TRUE(strand.running_in_this_thread());
                    order.push_back(i);
                  }));
  }
  pool.join();
  std::vector<int> expected(kCalls);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(order, expected);
}

TEST_F(AsioTest, AnOldStyleStrandWorksToo) {
  asio::io_context::strand strand(*io_);
  bool on_strand = false;
  node_.Read(kGroup, kNotes, "", asio::bind_executor(strand, [&](Result<std::string>) {
               on_strand = strand.running_in_this_thread();
             }));
  io_->run();
  EXPECT_TRUE(on_strand);
}

#if ASIO_VERSION >= 102600
TEST_F(AsioTest, ATypeErasedHandlerRunsOnItsStrand) {
  const auto strand = asio::make_strand(*io_);
  bool on_strand = false;
  asio::any_completion_handler<void(Result<Receipt>)> handler = asio::bind_executor(
      strand, [&](Result<Receipt>) { on_strand = strand.running_in_this_thread(); });
  node_.Propose(kGroup, kNotes, "a", std::move(handler));
  io_->run();
  EXPECT_TRUE(on_strand);
}
#endif

TEST_F(AsioTest, AStoppedContextKeepsItsHandlers) {
  std::optional<Result<Receipt>> receipt;
  io_->stop();
  node_.Propose(kGroup, kNotes, "a", Into(receipt));
  Settle();
  EXPECT_FALSE(receipt.has_value());
  io_->restart();
  io_->run();
  EXPECT_EQ(Must(receipt.value()).result, "a");
}

asio::awaitable<void> ProposeForEver(AsioNode node, std::string value,
                                     std::shared_ptr<int> /*held*/) {
  while (true) Must(co_await node.Propose(kGroup, kNotes, value, use_awaitable));
}

TEST_F(AsioTest, ADestroyedContextDestroysItsHandlersAndTheCallsGoOn) {
  const auto held = std::make_shared<int>();
  asio::co_spawn(asio::make_strand(*io_), ProposeForEver(node_, "hold", held), asio::detached);
  io_->poll();
  node_.Propose(kGroup, kNotes, "!", [held](Result<Receipt>) { ADD_FAILURE(); });
  EXPECT_GT(held.use_count(), 2);
  io_.reset();
  EXPECT_EQ(held.use_count(), 1);
  Release();
  EXPECT_EQ(Settle(), "hold!");
}

TEST_F(AsioTest, AContextMayBeDestroyedWhileTheNodeCallsBack) {
  const auto held = std::make_shared<int>();
  for (int round = 0; round < 100; ++round) {
    {
      asio::io_context io;
      for (int i = 0; i < 8; ++i) {
        asio::co_spawn(asio::make_strand(io), ProposeForEver(node_, "", held), asio::detached);
      }
      for (int i = 0; i < 8 + round; ++i) io.run_one();
    }
    ASSERT_EQ(held.use_count(), 1);
  }
}

TEST_F(AsioTest, OnlyTerminalCancellationEndsAProposalAndLeavesItsOutcomeUnknown) {
  asio::cancellation_signal signal;
  std::optional<Result<Receipt>> receipt;
  node_.Propose(kGroup, kNotes, "hold", asio::bind_cancellation_slot(signal.slot(), Into(receipt)));
  signal.emit(cancellation_type::total | cancellation_type::partial);
  EXPECT_EQ(io_->poll(), 0U);
  signal.emit(cancellation_type::terminal);
  EXPECT_FALSE(receipt.has_value());
  io_->run();
  EXPECT_EQ(receipt.value().status().code(), StatusCode::kDeadlineExceeded);
  EXPECT_TRUE(receipt->status().outcome_unknown());

  Release();
  EXPECT_EQ(Settle(), "hold");
  signal.emit(cancellation_type::terminal);
  io_->restart();
  EXPECT_EQ(io_->poll(), 0U);
}

TEST_F(AsioTest, AProposalWithAContextIsNotCancelled) {
  asio::cancellation_signal signal;
  std::optional<Result<Receipt>> receipt;
  node_.Propose(kGroup, kNotes, "hold", {.context = this},
                asio::bind_cancellation_slot(signal.slot(), Into(receipt)));
  signal.emit(cancellation_type::all);
  Release();
  io_->run();
  EXPECT_EQ(Must(receipt.value()).result, "hold");
}

TEST_F(AsioTest, ACancelledReadHasNoEffectAndItsFunctionNeverRuns) {
  const Position last = Must(pnode_->Propose(kGroup, kNotes, "a")).position;
  const ReadOptions later{.timeout = kPatience, .at_least = {last.instance + 10}};
  asio::cancellation_signal signal;
  std::atomic<bool> was_read = false;
  std::promise<void> dropped;  // Broken when the node lets go of the function.
  const std::future<void> node_is_done = dropped.get_future();
  std::optional<Result<bool>> answer;
  node_.ReadWith<Notes>(
      kGroup, kNotes, [&, dropped = std::move(dropped)](Notes&) { return was_read = true; }, later,
      asio::bind_cancellation_slot(signal.slot(), Into(answer)));
  signal.emit(cancellation_type::total);
  io_->run();
  EXPECT_EQ(answer.value().status().code(), StatusCode::kDeadlineExceeded);
  EXPECT_FALSE(answer->status().outcome_unknown());

  for (int i = 0; i < 10; ++i) Settle();
  ASSERT_EQ(node_is_done.wait_for(kPatience), std::future_status::ready);
  EXPECT_FALSE(was_read);
}

asio::awaitable<void> RaceTwoCalls(AsioNode node) {
  using asio::experimental::awaitable_operators::operator||;
  const WaitOptions for_ever{.timeout = std::chrono::hours(1)};
  const auto winner = co_await (node.WaitFor(kGroup, kFarAhead, for_ever, use_awaitable) ||
                                node.Propose(kGroup, kNotes, "a", use_awaitable));
  EXPECT_EQ(Must(std::get<1>(winner)).result, "a");
}

TEST_F(AsioTest, TheLoserOfARaceIsCancelled) { Run(RaceTwoCalls(node_)); }

// A token that asks an operation for its executor, as those that start a timer do.
struct AskExecutor {};

}  // namespace
}  // namespace synod

template <typename Signature>
struct asio::async_result<synod::AskExecutor, Signature> {
  template <typename Initiation>
  static typename Initiation::executor_type initiate(const Initiation& initiation,
                                                     const auto&... /*rest*/) {
    return initiation.get_executor();
  }
};

namespace synod {
namespace {

TEST_F(AsioTest, AnOperationTellsItsTokenItsExecutor) {
  EXPECT_TRUE(node_.WaitFor(kGroup, kFarAhead, AskExecutor()) == node_.get_executor());
}

#if ASIO_VERSION >= 103100
asio::awaitable<void> GiveUpInTime(AsioNode node) {
  constexpr std::chrono::milliseconds kBrief{1};
  const WaitOptions for_ever{.timeout = std::chrono::hours(1)};
  const auto after =
      co_await node.WaitFor(kGroup, kFarAhead, for_ever, asio::cancel_after(kBrief, use_awaitable));
  EXPECT_EQ(after.status().message(), "the call was cancelled");
  const auto at = co_await node.WaitFor(
      kGroup, kFarAhead, for_ever, asio::cancel_at(std::chrono::steady_clock::now(), deferred));
  EXPECT_EQ(at.status().message(), "the call was cancelled");
  const auto in_time =
      co_await node.Propose(kGroup, kNotes, "a", asio::cancel_after(kPatience, use_awaitable));
  EXPECT_EQ(Must(in_time).result, "a");
}

TEST_F(AsioTest, CancelAfterAndCancelAtEndACall) {
  std::optional<Result<std::string>> text;
  node_.ReadWith<Notes>(
      kGroup, kNotes, [](Notes& notes) { return notes.text; },
      {.timeout = std::chrono::hours(1), .at_least = kFarAhead},
      asio::cancel_after(std::chrono::milliseconds(1), Into(text)));
  Run(GiveUpInTime(node_));
  EXPECT_EQ(text.value().status().message(), "the call was cancelled");
}
#endif

}  // namespace
}  // namespace synod
