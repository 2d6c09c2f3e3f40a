#include "instance/script.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace synod::test {
namespace {

void ExpectSynced(const Disk& disk, const Message& message) {
  if (const auto* promise = std::get_if<Promise>(&message)) {
    EXPECT_TRUE(disk.promised >= promise->ballot) << "a promise left before its sync";
  }
  const auto* accepted = std::get_if<Accepted>(&message);
  if (accepted == nullptr) return;
  EXPECT_TRUE(disk.promised >= accepted->ballot) << "an acceptance left before its promise's sync";
  for (InstanceId instance = disk.mark.instance + 1; instance <= accepted->through; ++instance) {
    const auto vote = disk.votes.find(instance);
    EXPECT_TRUE(vote != disk.votes.end() && vote->second.ballot >= accepted->ballot)
        << "instance " << instance << " was acknowledged before its sync";
  }
}

Fetched ReadPage(const Disk& disk, InstanceId from, std::size_t page_bytes) {
  Fetched page{from, {}, disk.mark};
  for (std::size_t bytes = 0; from <= disk.mark.instance && bytes < page_bytes; ++from) {
    page.values.push_back(disk.votes.at(from).value);
    bytes += 1 + page.values.back().size();
  }
  return page;
}

}  // namespace

void Disk::Apply(const Output& writes) {
  if (writes.membership) membership = *writes.membership;
  if (writes.promise) promised = *writes.promise;
  for (const Vote& vote : writes.votes) votes[vote.instance] = vote;
  if (writes.mark) mark = *writes.mark;
}

Recovered Disk::Recover() const {
  Recovered recovered{promised, mark, {}};
  for (const auto& [instance, vote] : votes) {
    if (instance > mark.instance) recovered.votes.push_back(vote);
  }
  return recovered;
}

// Heartbeats take no time: a raised epoch is known at once.
class Script::Peers final : public PeerView {
 public:
  Peers(Script& script, NodeId self) : script_(script), self_(self) {}

  bool IsUp(NodeId node) const override { return !script_.replica(self_).sees_down.contains(node); }
  DirectoryId DirectoryOf(NodeId node) const override { return DirectoryId{node.value()}; }
  bool Supports(const Ballot& ballot, DirectoryId /*directory*/) const override {
    return script_.replica(self_).supports.contains(ballot.member);
  }
  bool IsSteady(NodeId node) const override { return IsUp(node); }
  bool IsSlow(NodeId /*node*/) const override { return false; }
  std::uint32_t Priority(NodeId /*node*/) const override { return 1; }
  bool IsCongested(NodeId /*node*/) const override { return false; }
  Epoch EpochGivenTo(NodeId master) const override { return Given(self_, master); }
  Epoch EpochGivenBy(NodeId follower) const override { return Given(follower, self_); }

 private:
  Epoch Given(NodeId follower, NodeId master) const {
    const Replica& giver = script_.replica(follower);
    const auto raised = giver.withdrawals.find(master);
    return Epoch{giver.settings.start_count +
                 (raised == giver.withdrawals.end() ? 0 : raised->second)};
  }

  Script& script_;
  const NodeId self_;
};

class Script::Format final : public RecordFormat {
 public:
  Value TermRecord(const Ballot& ballot) const override {
    return Value(Text("term of ", ballot.member));
  }

  Value ChangeRecord(const Membership& next) const override {
    std::vector<NodeId> observers;
    for (const auto& [node, directory] : next.seats) {
      if (!next.IsVoter(node)) observers.push_back(node);
    }
    std::string text =
        Text("version ", next.version, ": ", Join(next.voters), " / ", Join(observers));
    changes_[text] = next;
    return Value(std::move(text));
  }

  std::optional<Membership> ParseChange(const Value& value) const override {
    const auto found = changes_.find(value.view());
    return found == changes_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  mutable std::map<std::string, Membership, std::less<>> changes_;
};

Script::Script(const Setup& setup) : setup_(setup), format_(std::make_shared<Format>()) {
  Membership founders{.version = 1};
  for (int id = 1; id <= setup.voters; ++id) {
    founders.voters.emplace_back(id);
    founders.seats[NodeId{id}] = DirectoryId{id};
  }
  for (int number = 1; number <= setup.voters + setup.spares; ++number) {
    const NodeId id{number};
    replicas_[id].written.membership = replicas_[id].synced.membership = founders;
    replicas_[id].settings = {.self = id,
                              .directory = DirectoryId{number},
                              .window_instances = setup.window_instances,
                              .window_bytes = setup.window_bytes,
                              .page_bytes = setup.page_bytes,
                              .mark_delay = kMarkDelay,
                              .retry = kRetry,
                              .stagger = kStagger,
                              .patience = kPatience};
    replicas_[id].peers = std::make_unique<Peers>(*this, id);
    Boot(id);
  }
}

void Script::Stand(NodeId id) {
  (*this)[id].Stand(now_);
  Collect(id);
}

void Script::Propose(NodeId id, std::string value) {
  ASSERT_TRUE((*this)[id].CanPropose());
  (*this)[id].Propose(Value(std::move(value)), now_);
  Collect(id);
}

void Script::Receive(NodeId from, NodeId to, const Message& message) {
  if (!(*this)[to].Receive(from, message, now_)) {
    replica(to).early.emplace_back(from, std::get<Accept>(message));
  }
  OfferEarlyAccepts(to);
  Collect(to);
}

void Script::Receive(const Packet& packet) {
  if (packet.version != (*this)[packet.to].membership().version) return;
  Receive(packet.from, packet.to, packet.message);
}

void Script::Change(NodeId id, const std::vector<NodeId>& voters,
                    const std::vector<NodeId>& observers) {
  ASSERT_TRUE((*this)[id].CanChange());
  const Membership& last = (*this)[id].membership();
  Membership next{.version = last.version + 1, .voters = voters};
  for (const std::vector<NodeId>& nodes : {voters, observers}) {
    for (const NodeId node : nodes) next.seats[node] = DirectoryId{node.value()};
  }
  for (const auto& [node, directory] : last.seats) {
    if (!next.seats.contains(node)) next.former.push_back(node);
  }
  (*this)[id].ProposeChange(std::move(next), now_);
  Collect(id);
}

void Script::Notify(NodeId from, NodeId to) {
  (*this)[to].OnNotice(from, (*this)[from].membership(), (*this)[from].chosen());
  Collect(to);
}

void Script::NotifyAll() {
  for (const auto& [from, sender] : replicas_) {
    for (const auto& [to, receiver] : replicas_) {
      if (from != to && !cut_.contains({from, to})) Notify(from, to);
    }
  }
}

void Script::Sync(NodeId id) {
  Replica& node = replica(id);
  if (node.pending_sync == 0) return;
  node.synced = node.written;
  node.instance->OnSynced(std::exchange(node.pending_sync, 0), now_);
  Collect(id);
}

void Script::FetchPage(NodeId id) {
  ASSERT_TRUE((*this)[id].WantsToFetch());
  (*this)[id].FetchNextPage(now_);
  Collect(id);
}

void Script::Tick(NodeId id) {
  (*this)[id].Tick(now_, HashNumber(now_.time_since_epoch().count(), id.value()));
  Collect(id);
}

void Script::PowerCycle(NodeId id) {
  Replica& node = replica(id);
  node.written = node.synced;
  node.pending_sync = 0;
  node.early.clear();
  node.chosen.resize(node.synced.mark.instance);
  Boot(id);
}

void Script::Collect(NodeId id) {
  Replica& node = replica(id);
  const Output output = std::exchange(node.output, {});
  node.written.Apply(output);
  if (output.sync != 0) node.pending_sync = output.sync;
  for (const NodeId master : output.withdrawals) ++node.withdrawals[master];
  if (output.release) node.releases.push_back(*output.release);
  for (const Output::Chosen& chosen : output.chosen) NoteChosen(node, chosen);
  for (const auto& [to, message] : output.messages) {
    ExpectSynced(node.synced, message);
    Send(id, to, message);
  }
  for (const auto& [to, from] : output.page_requests) {
    Send(id, to, ReadPage(node.written, from, setup_.page_bytes));
  }
}

void Script::Cut(NodeId one, NodeId other) {
  cut_.insert({{one, other}, {other, one}});
  std::erase_if(network_,
                [&](const Packet& packet) { return cut_.contains({packet.from, packet.to}); });
}

void Script::Isolate(NodeId id) {
  for (const auto& [other, node] : replicas_) Cut(id, other);
}

void Script::SupportEverywhere(NodeId master) {
  for (auto& [id, node] : replicas_) node.supports.insert(master);
}

void Script::Run() {
  for (int steps = 0; Step(); ++steps) ASSERT_LT(steps, 100000) << "the replicas never go quiet";
}

void Script::Advance(Duration duration) {
  now_ += duration;
  for (const auto& [id, node] : replicas_) Tick(id);
}

void Script::Settle() {
  Run();
  for (int round = 0; round < 4; ++round) {
    Advance(kRetry);
    Run();
  }
}

void Script::Elect(NodeId id) {
  (*this)[id].Resign();
  Stand(id);
  Settle();
  ASSERT_TRUE(Leads(id));
}

void Script::BeginPrepare(NodeId id, NodeId voter) {
  Stand(id);
  ASSERT_EQ(Deliver<PreVote>(id, voter), 1);
  ASSERT_EQ(Deliver<PreVoteReply>(voter, id), 1);
  ASSERT_EQ(InFlight<Prepare>(id, voter).size(), 1);
}

void Script::Boot(NodeId id) {
  Replica& node = replica(id);
  ++node.settings.start_count;
  node.instance =
      std::make_unique<Instance>(setup_.group, node.settings, node.synced.membership, *node.peers,
                                 node.synced.Recover(), *format_, node.output);
}

void Script::Send(NodeId from, NodeId to, Message message) {
  if (cut_.contains({from, to})) return;
  network_.push_back({from, to, std::move(message), (*this)[from].membership().version});
}

void Script::NoteChosen(Replica& learner, const Output::Chosen& chosen) {
  const std::string& value = learner.chosen.emplace_back(chosen.value.view());
  EXPECT_EQ(chosen.instance, learner.chosen.size());
  EXPECT_EQ(learner.written.votes.at(chosen.instance).value.view(), value);
  const std::string& agreed = agreed_.emplace(chosen.instance, value).first->second;
  EXPECT_TRUE(!must_agree_ || agreed == value)
      << "instance " << chosen.instance << " is both " << agreed << " and " << value;
}

void Script::OfferEarlyAccepts(NodeId id) {
  Replica& node = replica(id);
  for (std::size_t index = 0; index < node.early.size();) {
    if (node.early[index].second.instance > node.instance->next_acceptable()) {
      ++index;
      continue;
    }
    const auto [from, accept] = node.early[index];
    node.early.erase(node.early.begin() + static_cast<std::ptrdiff_t>(index));
    node.instance->Receive(from, accept, now_);
    index = 0;
  }
}

bool Script::Step() {
  if (!network_.empty()) {
    const Packet packet = std::move(network_.front());
    network_.pop_front();
    Receive(packet);
    return true;
  }
  for (auto& [id, node] : replicas_) {
    if (node.pending_sync != 0 && !node.disk_stalled) {
      Sync(id);
      return true;
    }
    if (node.instance->WantsToFetch()) {
      FetchPage(id);
      return true;
    }
  }
  return false;
}

}  // namespace synod::test
