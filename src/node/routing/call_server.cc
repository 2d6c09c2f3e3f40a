#include "node/routing/call_server.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "base/text.h"
#include "group/apply/routed_outcomes.h"

namespace synod {

void CallServer::OnRequest(NodeId from, StartId start, GroupId group,
                           const routing::Request& request, const Value& body) {
  if (StartId{request.start()} != env_.peers().StartOf(env_.self())) return;
  Caller& caller = callers_[from];
  if (caller.start != start) caller = {start, 0, {}};
  if (request.has_floor()) {
    if (request.id() < caller.floor) return;
    for (auto call = caller.calls.lower_bound(caller.floor);
         call != caller.calls.end() && call->first < request.floor();) {
      call = call->second ? caller.calls.erase(call) : std::next(call);
    }
    caller.floor = std::max(caller.floor, request.floor());
  }
  if (const auto [known, added] = caller.calls.try_emplace(request.id()); !added) {
    // Rare: a request comes again, and gets the answer that it has had.
    if (known->second) env_.sink.Send(from, group, *known->second, {});
    return;
  }
  const Origin origin{from, start, group, request.id(), request.has_floor()};
  const auto handler = handlers_.find(request.call_case());
  if (handler == handlers_.end()) {
    return Respond(origin, Error(StatusCode::kNotUpgraded, "node ", env_.self(),
                                 " does not know this kind of call"));
  }
  handler->second(
      {from, group, request, body, Duration(request.timeout_ns())}, [this, origin](Answer answer) {
        inbox_.Post([this, origin, answer = std::move(answer)](const Status& closed) mutable {
          if (closed.ok()) Respond(origin, std::move(answer));
        });
      });
}

void CallServer::Respond(const Origin& origin, Answer answer) {
  Caller& caller = callers_.at(origin.node);
  if (caller.start != origin.start) return;
  if (answer.body.size() > kMaxAnswerBytes && origin.node != env_.self()) {
    answer = Error(StatusCode::kValueTooLarge, "an answer of ", answer.body.size(),
                   " bytes is too large to be sent to another node");
  }
  routing::Header header;
  header.set_caller(origin.start.value());
  routing::Response& response = *header.mutable_response();
  response = std::move(answer.response);
  response.set_id(origin.id);
  if (!answer.status.ok()) *response.mutable_status() = ToWire(answer.status);
  env_.sink.Send(origin.node, origin.group, header, std::move(answer.body));
  if (origin.once && origin.id >= caller.floor) {
    caller.calls[origin.id] = std::move(header);
  } else {
    caller.calls.erase(origin.id);
  }
}

}  // namespace synod
