// The table of nodes, and the stored formats.
#include <functional>
#include <map>
#include <random>
#include <set>

#include "coordinator/fixture.h"
#include "coordinator/path.h"

namespace coordinator::test {
namespace {

using Versions = std::map<std::string, std::uint32_t>;

Versions Thaw(const NodeTable::Frozen& pages) {
  Versions versions;
  for (const auto& page : pages) {
    for (const NodeTable::Entry& entry : *page) versions[entry.Path()] = entry.node.version;
  }
  return versions;
}

TEST(NodeTableTest, EqualsAMapAndKeepsFrozenViewsAsTheyWere) {
  std::mt19937 random(1);
  const std::vector<std::string> parents{"", "/a", "/a/1", "/a!", "/a0"};
  NodeTable table;
  Versions model;
  std::vector<std::pair<NodeTable::Frozen, Versions>> views;
  for (std::uint32_t step = 0; step < 8000; ++step) {
    const std::string path = parents[random() % 5] + '/' + std::to_string(random() % 150);
    ASSERT_EQ(table.Find(path) != nullptr, model.contains(path));
    if (step / 2000 % 2 == 0) {
      table.Put(path, {.version = model[path] = step});
    } else if (model.erase(path) != 0) {
      table.Erase(path);
    }
    if (step % 500 != 0) continue;
    views.emplace_back(table.Freeze(), model);
    for (const std::string& parent : parents) {
      const std::string name = parent.empty() ? "/" : parent;
      std::vector<std::string_view> children;
      for (const auto& [child, version] : model) {
        if (ParentOf(child) == name) children.push_back(child.c_str() + parent.size() + 1);
      }
      ASSERT_EQ(table.ChildrenOf(name), children);
      if (parent.empty()) continue;
      const auto is_below = [&](const auto& node) { return node.first.starts_with(parent + '/'); };
      ASSERT_EQ(table.CountDescendants(name), std::ranges::count_if(model, is_below));
    }
  }
  for (const auto& [frozen, then] : views) EXPECT_EQ(Thaw(frozen), then);
}

TEST(PathTest, FollowsZooKeepersRules) {
  for (const char* good : {"/", "/a", "/a/.b", "/...", "/a b", "/\xc3\xa9", "/\xe4\xb8\xad"}) {
    EXPECT_TRUE(IsValidPath(good)) << good;
  }
  for (const char* bad : {"", "a", "/a/", "//", "/a/./b", "/..", "/\x7f", "/\xc2\x85", "/\xc3",
                          "/\xc0\xaf", "/\xee\x80\x80", "/\xf0\x9f\x98\x80"}) {
    EXPECT_FALSE(IsValidPath(bad)) << bad;
  }
  EXPECT_TRUE(IsValidPath("/a/", /*sequential=*/true));
}

TEST(AclTest, AnIpEntryCoversItsSubnet) {
  const auto permits = [](const std::string& range, const std::string& address) {
    return Permits({{kMayRead, "ip", range}}, {.address = address}, kMayRead);
  };
  EXPECT_TRUE(permits("192.0.2.0/25", "192.0.2.127"));
  EXPECT_FALSE(permits("192.0.2.0/25", "192.0.2.128"));
  EXPECT_FALSE(permits("192.0.2.1", "192.0.2.2"));
  EXPECT_TRUE(permits("2001:db8::/32", "2001:db8::1"));
  EXPECT_FALSE(permits("::/0", "192.0.2.1"));
  for (const char* bad : {"192.0.2.0/33", "192.0.2.0/", "host", ""}) {
    EXPECT_FALSE(ResolveAcl({{kMayRead, "ip", bad}}, {})) << bad;
  }
}

// Spells bytes as the README does: numbers are big-endian, and a string follows its length.
class Spelling {
 public:
  Spelling& Raw(std::string_view text) { return bytes += text, *this; }
  Spelling& I32(char low) { return Raw(std::string(3, '\0') + low); }
  Spelling& I64(char low) { return I32(0).I32(low); }
  Spelling& Text(std::string_view text) { return I32(static_cast<char>(text.size())).Raw(text); }

  std::string bytes;
};

TEST(FormatTest, CommandsOfVersionOneKeepTheirBytes) {
  const std::vector<std::pair<LogEntry, Spelling>> cases{
      {Attach{5, "secret", 9}, Spelling().Raw("ZK\1\1").I64(5).Text("secret").I32(9)},
      {Batch{5, 6, 7, {"::1", {"u:h"}}, {"frame"}},
       Spelling().Raw("ZK\1\2").I64(5).I64(6).I64(7).Text("::1").I32(1).Text("u:h").I32(1).Text(
           "frame")},
      {Renew{{5, 6}}, Spelling().Raw("ZK\1\3").I32(2).I64(5).I64(6)},
      {Expire{{{5, 6}}}, Spelling().Raw("ZK\1\4").I32(1).I64(5).I64(6)}};
  for (const auto& [entry, spelling] : cases) {
    EXPECT_EQ(Encode(entry), spelling.bytes);
    EXPECT_EQ(Encode(Decode(spelling.bytes).value()), spelling.bytes);
    EXPECT_FALSE(Decode(spelling.bytes + 'x'));
  }
}

TEST(FormatTest, ABatchOfVersionThreeEndsWithItsGracePeriod) {
  const Spelling head = Spelling().Raw("ZK\3\2").I64(5).I64(6).I64(7).Text("::1").I32(0).I32(0);
  const std::string bytes = Spelling(head).I32(9).bytes;
  EXPECT_EQ(Encode(Batch{5, 6, 7, {"::1"}, {}, 9}), bytes);
  EXPECT_EQ(Encode(Decode(bytes).value()), bytes);
  EXPECT_FALSE(Decode(head.bytes));
  EXPECT_FALSE(Decode(Spelling(head).I32(0).bytes));
}

using SnapshotTest = TwoServers;

TEST_F(SnapshotTest, OneOfVersionOneOpensWhole) {
  Parts parts;
  Spelling head;
  head.I32(1).I64(20).I64(5).I64(6).I64(5).I32(1);
  parts.bytes["sessions"] = head.I64(5).Raw("0123456789abcdef").I32(9).I64(6).I64(7).I64(8).bytes;
  Spelling node;
  node.Text("/x").Text("data").I32(1).I32(1).Text("world").Text("anyone");
  node.I64(1).I64(2).I64(3).I64(4).I64(5).I64(5).I32(6).I32(7).I32(8).I32(0);
  parts.bytes["nodes"] = Spelling().Text(node.bytes).bytes;

  synod::Result<State> state = LoadState(parts);
  ASSERT_TRUE(state.ok()) << state.status().ToString();
  const Node& x = *state.value().tree.nodes().Find("/x");
  Spelling stat;
  stat.I64(1).I64(2).I64(4).I64(5).I32(6).I32(16).I32(7).I64(5).I32(4).I32(0).I64(3);
  std::string shown;
  Writer out(shown);
  WriteStat(out, x);
  EXPECT_EQ(shown, stat.bytes);
  EXPECT_EQ(*x.data, "data");
  EXPECT_EQ(state.value().tree.ephemeral_count(), 1);
  const Session& session = state.value().sessions.at(5);
  EXPECT_THAT((std::vector<std::int64_t>{state.value().zxid, session.timeout_ms, session.epoch,
                                         session.next_sequence, session.renewals}),
              ElementsAre(20, 9, 6, 7, 8));

  Parts again(Freeze(state.value()));
  EXPECT_EQ(again.bytes["sessions"], parts.bytes["sessions"]);
  EXPECT_THAT(again.bytes["nodes"], HasSubstr(node.bytes));
}

TEST_F(SnapshotTest, ItShowsTheMomentItWasTakenAcrossBlocks) {
  Do(std::vector(300, Create("/n-", std::string(3000, 'x'), kSequential)));
  const Parts then(a.service.TakeSnapshot());
  synod::Snapshot frozen = a.service.TakeSnapshot();
  Do({Delete("/n-0000000007"), SetData("/n-0000000200", "changed"), Create("/new")});
  Parts late(std::move(frozen));
  EXPECT_TRUE(late.bytes == then.bytes);
  ASSERT_TRUE(b.service.Restore(late).ok());
  EXPECT_TRUE(Parts(b.service.TakeSnapshot()).bytes == then.bytes);
}

TEST_F(SnapshotTest, OneThatIsCutShortOrNewerIsRefusedAndChangesNothing) {
  Do({Create("/x")});
  const Parts whole(a.service.TakeSnapshot());
  for (const auto& [name, bytes] : whole.bytes) {
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      Parts cut = whole;
      cut.bytes[name].resize(size);
      EXPECT_FALSE(a.service.Restore(cut).ok()) << name << " cut to " << size;
    }
  }
  Parts newer = whole;
  newer.bytes["sessions"][3] = 4;
  EXPECT_THAT(a.service.Restore(newer).message(), HasSubstr("version 4"));
  EXPECT_THAT(a.service.Execute("ZK\4\1", {}).status().message(), HasSubstr("later release"));
  EXPECT_EQ(Parts(a.service.TakeSnapshot()).bytes, whole.bytes);
}

using DigestTest = TwoServers;

TEST_F(DigestTest, ItIsOfItsMomentAndTheSameAfterAReplayOrARestore) {
  User user(a);
  user.Send({Auth("ann:x"), Create("/x", "1", 0, {{kMayDoAll, "auth", ""}}),
             Create("/x/n-", "", kSequential | kEphemeral), GetData("/x", true)});
  Settle();
  const Items then(b.service.TakeDigest());
  EXPECT_EQ(then.items.size(), 7);
  Parts snapshot(a.service.TakeSnapshot());
  synod::Digest frozen = a.service.TakeDigest();
  Do({Create("/later")});
  EXPECT_EQ(Items(std::move(frozen)).items, then.items);
  EXPECT_NE(Items(b.service.TakeDigest()).items, then.items);
  ASSERT_TRUE(b.service.Restore(snapshot).ok());
  EXPECT_EQ(Items(b.service.TakeDigest()).items, then.items);
}

TEST_F(DigestTest, EveryReplicatedFieldChangesIt) {
  struct Sample {
    State state{};
    SessionId id = 1;
    Session session{"0123456789abcdef"};
    std::string path = "/x";
    Node node{};
    Acl acl = OpenAcl();
  };
  const auto text = [](const char* data) { return std::make_shared<const std::string>(data); };
  std::vector<std::function<void(Sample&)>> changes{[](Sample&) {},
                                                    [](Sample& s) { ++s.state.cluster; },
                                                    [](Sample& s) { ++s.id; },
                                                    [](Sample& s) { ++s.session.password[0]; },
                                                    [](Sample& s) { ++s.session.timeout_ms; },
                                                    [](Sample& s) { s.path = "/y"; },
                                                    [&](Sample& s) { s.node.data = text(""); },
                                                    [&](Sample& s) { s.node.data = text("x"); },
                                                    [](Sample& s) { --s.acl[0].permissions; },
                                                    [](Sample& s) { s.acl[0].scheme = "ip"; },
                                                    [](Sample& s) { s.acl[0].id = "other"; }};
  const auto raise = [&](auto part, auto... fields) {
    (changes.emplace_back([part, field = fields](Sample& s) { ++(s.*part.*field); }), ...);
  };
  raise(&Sample::state, &State::zxid, &State::last_session, &State::last_epoch);
  raise(&Sample::session, &Session::epoch, &Session::next_sequence, &Session::renewals);
  raise(&Sample::node, &Node::czxid, &Node::mzxid, &Node::pzxid, &Node::ctime, &Node::mtime,
        &Node::owner, &Node::version, &Node::aversion, &Node::creates, &Node::children);

  changes.emplace_back([](Sample& s) { s.state.allows_expiring_nodes = true; });
  for (const Node& node : {Node{.lifetime = Lifetime::kTtl}, Node{.lifetime = Lifetime::kContainer},
                           Node{.lifetime = Lifetime::kContainer, .ttl_ms = 1},
                           Node{.lifetime = Lifetime::kContainer, .vacated_ms = 1}}) {
    changes.emplace_back([node](Sample& s) {
      s.state.allows_expiring_nodes = true;
      s.node = node;
    });
  }

  std::set<std::multimap<std::string, std::string>> digests;
  for (const auto& change : changes) {
    Sample sample;
    change(sample);
    sample.state.sessions[sample.id] = sample.session;
    sample.state.tree.Load(sample.path, sample.node, sample.acl);
    EXPECT_TRUE(digests.insert(Items(FreezeDigest(sample.state)).items).second) << digests.size();
  }
}

}  // namespace
}  // namespace coordinator::test
