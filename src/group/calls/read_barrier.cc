#include "group/calls/read_barrier.h"

#include <algorithm>

namespace synod {
namespace {

constexpr std::size_t kMaxRequests = 256;  // One that is dropped is asked again.

}  // namespace

void ReadBarrier::OnRequest(NodeId from, const ReadId& id) {
  const Proposer* proposer = instance_.proposer();
  if (proposer == nullptr) return;
  // Whatever an earlier master got chosen lies before this one's term record.
  const Request request{from, id, std::max(instance_.chosen().instance, proposer->term_instance()),
                        context_.host.NextHeartbeat()};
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
  if (reply.id.start != context_.settings.start) return;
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
  ask_again_at_ = now + context_.settings.retry;
  const ReadId id{context_.settings.start, *generation};
  if (master == context_.settings.self) {
    OnRequest(master, id);
  } else {
    context_.host.Send(group_, master, ReadRequest{id});
  }
}

void ReadBarrier::Answer(const std::vector<Following>& followers) {
  auto request = requests_.begin();
  for (; request != requests_.end() && request->instance <= instance_.chosen().instance &&
         context_.grants.Confirms(followers, request->heartbeat);
       ++request) {
    const ReadReply reply{request->id, request->instance};
    if (request->from == context_.settings.self) {
      OnReply(reply);
    } else {
      instance_.AnnounceTo(request->from);
      context_.host.Send(group_, request->from, reply);
    }
  }
  requests_.erase(requests_.begin(), request);
  if (!requests_.empty()) context_.host.AwaitHeartbeat(group_, requests_.back().heartbeat);
}

}  // namespace synod
