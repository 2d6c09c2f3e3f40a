// Steps in random order, with no leases to keep rivals apart. Script checks the safety rules.
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/overloaded.h"
#include "base/text.h"
#include "instance/script.h"

namespace synod::test {
namespace {

void MoveAPacket(Script& s, std::mt19937_64& random) {
  auto& network = s.network();
  if (network.empty()) return;
  const std::size_t among = random() % 4 == 0 ? network.size() : 1;
  const auto found = network.begin() + static_cast<std::ptrdiff_t>(random() % among);
  const Script::Packet packet = *found;  // NOLINT(*-unnecessary-copy-*): it may be erased next.
  if (random() % 10 != 0) network.erase(found);
  if (random() % 8 != 0) s.Receive(packet);
}

void TakeAStep(Script& s, NodeId id, int step, std::mt19937_64& random) {
  const std::uint64_t dice = random() % 200;
  if (dice < 130) {
    MoveAPacket(s, random);
  } else if (dice < 160) {
    s.Sync(id);
  } else if (dice < 180) {
    if (s[id].CanPropose()) s.Propose(id, Text("v", step));
  } else if (dice < 192) {
    if (s[id].WantsToFetch()) s.FetchPage(id);
  } else if (dice < 195) {
    s.Advance(kRetry);
  } else if (dice < 199) {
    if (!s[id].standing() && !s.Leads(id)) s.Stand(id);
  } else {
    s.PowerCycle(id);
  }
}

TEST(RandomStepsTest, ReplicasAgreeAndThenConverge) {
  std::size_t chosen = 0;
  for (std::uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(Text("seed ", seed));
    std::mt19937_64 random(seed);
    const int voters = 2 + static_cast<int>(seed % 4);
    Script s(
        {.voters = voters, .window_instances = 1 + random() % 4, .page_bytes = 1 + random() % 200});
    for (int step = 0; step < 2000; ++step)
      TakeAStep(s, NodeId{1 + random() % voters}, step, random);
    chosen += s.Chosen(kA).size();
    s.network().clear();
    for (int id = 1; id <= voters; ++id) s.PowerCycle(NodeId{id});
    // The first attempt may be rejected by a promise that its pre-vote had not heard of yet.
    s.Stand(kA);
    s.Settle();
    s.Elect(kA);
    for (int id = 1; id <= voters; ++id) {
      EXPECT_EQ(s.Chosen(NodeId{id}), s.Chosen(kA));
      EXPECT_FALSE(s[NodeId{id}].diverged());
    }
  }
  EXPECT_GT(chosen, 1000);
}

// Any set of voters may follow any other, so most changes leave no majority in common.
void ChangeAtRandom(Script& s, NodeId id, int nodes, std::mt19937_64& random) {
  std::vector<NodeId> voters;
  std::vector<NodeId> observers;
  for (int node = 1; node <= nodes; ++node) {
    const std::uint64_t role = random() % 4;
    if (role < 3) (role < 2 ? voters : observers).emplace_back(node);
  }
  if (!voters.empty()) s.Change(id, voters, observers);
}

TEST(RandomStepsTest, ReplicasAgreeThroughAnyChangesOfMembers) {
  constexpr int kNodes = 5;
  std::uint64_t changes = 0;
  for (std::uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(Text("seed ", seed));
    std::mt19937_64 random(seed);
    Script s({.spares = 2, .window_instances = 1 + random() % 4, .page_bytes = 1 + random() % 200});
    for (int step = 0; step < 5000; ++step) {
      const NodeId id{1 + random() % kNodes};
      const NodeId other{1 + random() % kNodes};
      if (s[id].CanChange() && random() % 20 == 0) ChangeAtRandom(s, id, kNodes, random);
      if (other != id && random() % 15 == 0) s.Notify(id, other);
      TakeAStep(s, id, step, random);
    }
    // An election may complete a change that it finds, and then calls for another.
    NodeId master;
    for (int round = 0; round < 10 && (master == NodeId{} || !s.Leads(master)); ++round) {
      s.Settle();
      s.NotifyAll();
      for (int wait = 0; wait < 20; ++wait) s.Settle();
      s.NotifyAll();
      master = s[kA].membership().voters.front();
      for (int id = 1; id <= kNodes; ++id) s[NodeId{id}].Resign();
      s.Stand(master);
      s.Settle();
    }
    ASSERT_TRUE(s.Leads(master));
    for (const auto& [id, directory] : s[master].membership().seats) {
      EXPECT_EQ(s.Chosen(id), s.Chosen(master));
      EXPECT_FALSE(s[id].diverged());
    }
    changes += s[master].membership().version - 1;
  }
  EXPECT_GT(changes, 300);
}

// The numbers in a message, which a faulty peer may get wrong.
std::vector<std::uint64_t*> NumbersIn(Message& message) {
  using Numbers = std::vector<std::uint64_t*>;
  return std::visit(
      Overloaded{
          [](PreVote& m) { return Numbers{&m.attempt, &m.released.round}; },
          [](PreVoteReply& m) { return Numbers{&m.promised.round, &m.chosen.instance}; },
          [](Prepare& m) { return Numbers{&m.ballot.round, &m.ballot.start_count, &m.from}; },
          [](Promise& m) {
            Numbers numbers{&m.from, &m.chosen.instance};
            for (Vote& vote : m.votes) {
              numbers.insert(numbers.end(), {&vote.instance, &vote.ballot.membership_version});
            }
            return numbers;
          },
          [](Accept& m) { return Numbers{&m.ballot.round, &m.instance, &m.chosen.instance}; },
          [](Accepted& m) { return Numbers{&m.through, &m.chosen}; },
          [](Announce& m) { return Numbers{&m.ballot.round, &m.chosen.instance, &m.proposed}; },
          [](Reject& m) { return Numbers{&m.ballot.round, &m.promised.round}; },
          [](Fetch& m) { return Numbers{&m.from}; },
          [](Fetched& m) { return Numbers{&m.from, &m.chosen.instance}; }},
      message);
}

void GarbleAPacket(Script& s, int nodes, std::mt19937_64& random) {
  if (s.network().empty()) return;
  Script::Packet& packet = s.network()[random() % s.network().size()];
  const std::vector<std::uint64_t*> numbers = NumbersIn(packet.message);
  std::uint64_t& number = *numbers[random() % numbers.size()];
  const std::array<std::uint64_t, 4> wrong{0, number - 1, number + 1, ~(random() % 3)};
  if (random() % 8 == 0) {
    packet.from = NodeId{1 + (packet.to.value() + random() % (nodes - 1)) % nodes};
  } else {
    number = wrong.at(random() % wrong.size());
  }
}

// Lies can cost agreement. They must trip no assertion, and get no vote out before its sync.
TEST(RandomStepsTest, GarbledMessagesEndNoProcess) {
  constexpr int kNodes = 4;
  std::size_t chosen = 0;
  for (std::uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(Text("seed ", seed));
    std::mt19937_64 random(seed);
    Script s({.spares = 1, .window_instances = 1 + random() % 4, .page_bytes = 1 + random() % 200});
    s.AllowDisagreement();
    for (int step = 0; step < 1500; ++step) {
      const NodeId id{1 + random() % kNodes};
      const NodeId other{1 + random() % kNodes};
      if (s[id].CanChange() && random() % 100 == 0) ChangeAtRandom(s, id, kNodes, random);
      if (other != id && random() % 15 == 0) s.Notify(id, other);
      if (random() % 20 == 0) GarbleAPacket(s, kNodes, random);
      TakeAStep(s, id, step, random);
    }
    chosen += s.Chosen(kA).size();
  }
  EXPECT_GT(chosen, 400);
}

}  // namespace
}  // namespace synod::test
