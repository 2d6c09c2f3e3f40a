#include "group/calls/read_barrier.h"

#include <algorithm>

namespace synod {
namespace {

constexpr std::size_t kMaxRequests = 256;  // A request that is dropped is sent again.

}  // namespace

void ReadBarrier::OnRequest(NodeId from, const ReadId& id) {
  const Proposer* proposer = instance_.proposer();
  if (proposer == nullptr) return;
  // Whatever an earlier master got chosen lies before this one's term record.
  const Request request{from, id, std::max(instance_.chosen().instance, proposer->term_instance()),
                        heartbeats_.NextHeartbeat()};
  const auto covered = std::ranges::find_if(requests_, [&](const Request& earlier) {
    return earlier.heartbeat == request.heartbeat && earlier.from == from &&
           earlier.id.start == id.start && earlier.id.generation <= id.generation;
  });
  if (covered != requests_.end()) {
    *covered = request;
  } else if (requests_.size() < kMaxRequests) {
    requests_.push_back(request);
  }
}

void ReadBarrier::OnReply(const ReadReply& reply) {
  if (reply.id.start != settings_.start) return;
  reads_.Confirm(reply.id.generation, reply.instance);
}

void ReadBarrier::OnMasterChanged() {
  requests_.clear();
  ask_again_at_ = {};
}

void ReadBarrier::Advance(const std::vector<Following>& followers, Time now) {
  if (const std::optional<Ballot> master = instance_.master()) Ask(master->member, now);
  if (!requests_.empty() && instance_.proposer() != nullptr) Answer(followers);
}

void ReadBarrier::Ask(NodeId master, Time now) {
  const std::optional<std::uint64_t> generation = reads_.Seal(/*again=*/now >= ask_again_at_);
  if (!generation) return;
  ask_again_at_ = now + settings_.retry;
  const ReadId id{settings_.start, *generation};
  if (master == settings_.self) {
    OnRequest(master, id);
  } else {
    messenger_.Send(master, ReadRequest{id});
  }
}

void ReadBarrier::Answer(const std::vector<Following>& followers) {
  auto request = requests_.begin();
  for (; request != requests_.end() && request->instance <= instance_.chosen().instance &&
         grants_.Confirms(followers, request->heartbeat);
       ++request) {
    const ReadReply reply{request->id, request->instance};
    if (request->from == settings_.self) {
      OnReply(reply);
    } else {
      instance_.AnnounceTo(request->from);
      messenger_.Send(request->from, reply);
    }
  }
  requests_.erase(requests_.begin(), request);
  if (!requests_.empty()) heartbeats_.AwaitHeartbeat(group_, requests_.back().heartbeat);
}

}  // namespace synod
