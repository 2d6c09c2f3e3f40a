// Watches that stay, and checking and removing watches.
#include "coordinator/fixture.h"

namespace coordinator::test {
namespace {

class WatchTest : public TwoServers {
 protected:
  // The types of checkWatches and removeWatches.
  static constexpr std::int32_t kChildren = 1;
  static constexpr std::int32_t kData = 2;
  static constexpr std::int32_t kAny = 3;
  static constexpr std::int32_t kPersistent = 4;
  static constexpr std::int32_t kRecursive = 5;

  static Ask Check(std::string_view path, std::int32_t type) {
    return OnWatches(OpCode::kCheckWatches, path, type);
  }
  static Ask Remove(std::string_view path, std::int32_t type) {
    return OnWatches(OpCode::kRemoveWatches, path, type);
  }
};

TEST_F(WatchTest, APersistentOneHearsItsNodeAndItsListOfChildrenThroughADelete) {
  User user(b);
  user.Send({AddWatch("/x")});
  EXPECT_THAT(user.Replies(), ElementsAre("1: ok"));
  Do({Create("/x"), SetData("/x", "1"), SetData("/x", "2"), Create("/x/y"), SetData("/x/y", "1"),
      SetAcl("/x", OpenAcl()), Delete("/x/y"), Delete("/x"), Create("/x"), Create("/xx")});
  EXPECT_THAT(user.Replies(), ElementsAre("event 1 /x", "event 3 /x", "event 3 /x", "event 4 /x",
                                          "event 4 /x", "event 2 /x", "event 1 /x"));
}

TEST_F(WatchTest, ARecursiveOneHearsEachNodeBelowAndNoListOfChildren) {
  User user(b);
  User of_root(b);
  user.Send({AddRecursiveWatch("/x")});
  of_root.Send({AddRecursiveWatch("/")});
  Do({Create("/x"), Create("/x/y"), Create("/x/y/z", "", kEphemeral), SetData("/x/y", "1"),
      Create("/xx"), SetData("/", "1")});
  EXPECT_THAT(user.Replies(), ElementsAre("1: ok", "event 1 /x", "event 1 /x/y", "event 1 /x/y/z",
                                          "event 3 /x/y", "event 2 /x/y/z"));
  EXPECT_THAT(of_root.Replies(),
              ElementsAre("1: ok", "event 1 /x", "event 1 /x/y", "event 1 /x/y/z", "event 3 /x/y",
                          "event 1 /xx", "event 3 /", "event 2 /x/y/z"));
}

TEST_F(WatchTest, SeveralOnOnePathGiveOneEventAndOnlyTheOneShotOnesAreSpent) {
  Do({Create("/x")});
  User user(b);
  user.Send({AddWatch("/x"), AddRecursiveWatch("/x"), AddRecursiveWatch("/"), GetData("/x", true),
             Look(OpCode::kGetChildren, "/x", true)});
  user.Replies();
  EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t5\n"));
  Do({Delete("/x"), Create("/x")});
  EXPECT_THAT(user.Replies(), ElementsAre("event 2 /x", "event 1 /x"));
  EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t3\n"));
}

TEST_F(WatchTest, EachEventNeedsTheRightToReadAndARefusalSpendsNothing) {
  const Acl owners{{kMayDoAll, "auth", ""}, {kMayDoAll & ~kMayRead, "world", "anyone"}};
  Do({Auth("ann:secret"), Create("/own", "", 0, owners)});
  User stranger(b);
  stranger.Send({AddWatch("/own"), AddRecursiveWatch("/")});
  Do({Auth("ann:secret"), SetData("/own", "1"), Create("/own/hidden", "", 0, owners),
      Delete("/own/hidden"), Create("/open")});
  EXPECT_THAT(stranger.Replies(), ElementsAre("1: ok", "2: ok", "event 1 /open"));
  stranger.Send({Auth("ann:secret")});
  Do({Auth("ann:secret"), Create("/own/shown", "", 0, owners)});
  EXPECT_THAT(stranger.Replies(), ElementsAre("3: ok", "event 1 /own/shown", "event 4 /own"));
}

TEST_F(WatchTest, SetWatches2SetsThemAgainAndReportsOnlyWhatOneShotOnesMissed) {
  Do({Create("/data"), Create("/stays"), Create("/tree")});
  User user(b);
  Ask again = SetWatches(0, {{"/data"}, {}, {}, {"/stays", "no path"}, {"/tree", ""}});
  again.code = OpCode::kSetWatches2;
  user.Send({again});
  EXPECT_THAT(user.Replies(), ElementsAre("event 3 /data", "1: ok"));
  Do({Create("/stays/a"), Create("/stays/b"), Create("/tree/a")});
  EXPECT_THAT(user.Replies(), ElementsAre("event 4 /stays", "event 4 /stays", "event 1 /tree/a"));
}

TEST_F(WatchTest, EachTypeChecksAndRemovesOnlyItsOwnWatchOfItsOwnConnection) {
  const std::vector<Ask> all{GetData("/", true), Look(OpCode::kGetChildren, "/", true),
                             AddWatch("/"), AddRecursiveWatch("/")};
  User other(b);
  other.Send(all);
  for (const std::int32_t type : {kChildren, kData, kPersistent, kRecursive}) {
    User user(b);
    user.Send(all);
    user.Replies();
    user.Send({Check("/", type), Remove("/", type), Check("/", type), Remove("/", type),
               Check("/zookeeper", kAny)});
    EXPECT_THAT(user.Replies(), ElementsAre("5: ok", "6: ok", "7: -121", "8: -121", "9: -121"));
    EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t7\n"));
    user.Send({Remove("/", kAny), Check("/", kAny)});
    EXPECT_THAT(user.Replies(), ElementsAre("10: ok", "11: -121"));
    EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t4\n"));
  }
}

TEST_F(WatchTest, ARemovalTakesItsPlaceAmongTheConnectionsWrites) {
  User user(a);
  user.Send({AddWatch("/x"), Create("/x"), Remove("/x", kAny), Delete("/x")});
  a.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("1: ok", "event 1 /x", "2: ok /x", "3: ok", "4: ok"));
}

TEST_F(WatchTest, ABadPathOrTypeIsRefused) {
  User user(a);
  user.Send({AddWatch("x"), OnWatches(OpCode::kAddWatch, "/", 2), Check("", kAny), Remove("/", 0),
             Check("/", 6)});
  EXPECT_THAT(user.Replies(), ElementsAre("1: -8", "2: -8", "3: -8", "4: -8", "5: -8"));
}

TEST_F(WatchTest, TheyCountAgainstTheConnectionsMemoryUntilTheyAreRemoved) {
  const auto path = [](int i) { return '/' + std::to_string(i) + std::string(1'000'000, 'x'); };
  User user(a);
  for (int i = 0; i < 40; ++i) user.Send({AddWatch(path(i)), Remove(path(i), kAny)});
  EXPECT_EQ(user.Replies().size(), 80);
  for (int i = 0; i < 40 && !user.Ended(); ++i) user.Send({AddRecursiveWatch(path(i))});
  EXPECT_EQ(user.Replies().size(), 33);
  EXPECT_THAT(a.logged, HasSubstr("watches take more than 32 MiB"));
}

// Each watcher would get a megabyte from this one command, and four megabytes are allowed.
TEST_F(WatchTest, TheEventsOfOneCommandStayWithinTheServersMemory) {
  class Witness final : public synod::Logger {
   public:
    void Log(synod::LogLevel, std::string_view) override { most = std::max(most, *held); }
    const std::size_t* held = nullptr;
    std::size_t most = 0;
  } witness;
  Host host{.cluster = a, .logger = witness, .policy = {.memory_bytes = std::size_t{8} << 20}};
  witness.held = &host.output_bytes.held;
  Renewer renewer(host);
  Clients clients(host, renewer, {kTimeout, kTimeout});
  for (int i = 0; i < 10; ++i) {
    const ClientId id = clients.Open("127.0.0.1", [] {});
    clients.Exchange(id, Hello(0), /*can_send=*/true);
    const Proposal attach = std::exchange(host.proposals, {}).at(0);
    attach.done(synod::Receipt{Apply(host.state, attach.value, {}, clients), {}, {}});
    ++host.refresh.finished;
    clients.Exchange(id, Framed(Unframed(1, AddRecursiveWatch("/"))), /*can_send=*/true);
  }
  ASSERT_EQ(host.watches.size(), 10);

  const auto acl = std::make_shared<const Acl>(OpenAcl());
  const Change change{EventType::kDataChanged, '/' + std::string(10'000, 'x'), acl};
  for (int i = 0; i < 100; ++i) clients.OnChange(change);
  EXPECT_EQ(host.watches.size(), 4);
  EXPECT_LT(witness.most, (std::size_t{4} << 20) + 11'000);
}

}  // namespace
}  // namespace coordinator::test
