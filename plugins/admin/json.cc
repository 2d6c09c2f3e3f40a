#include "json.h"

#include "words.h"

namespace synod::admin {

Json ErrorJson(const Status& status) {
  if (status.ok()) return nullptr;
  return {{"code", ToString(status.code())},
          {"message", Clip(status.message())},
          {"outcome_unknown", status.outcome_unknown()}};
}

Json TimeJson(std::chrono::system_clock::time_point time) {
  if (time == std::chrono::system_clock::time_point{}) return nullptr;
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

Json NodeJson(NodeId node) { return node == NodeId{} ? Json() : Json(node); }

Json CheckJson(const Status& status) {
  if (status.ok()) return {{"ok", true}};
  return {{"ok", false}, {"code", ToString(status.code())}, {"message", Clip(status.message())}};
}

Json MembersJson(const GroupMembers& members) {
  return {
      {"voters", members.voters}, {"observers", members.observers}, {"version", members.version}};
}

Json PositionJson(Position position) {
  return {{"instance", position.instance}, {"index", position.index}};
}

Json ComparisonJson(const Comparison& comparison) {
  if (comparison.position == Position{}) return nullptr;
  return {{"instance", comparison.position.instance},
          {"matching", comparison.matching},
          {"diverged", comparison.diverged},
          {"disputed", comparison.disputed},
          {"unchecked", comparison.unchecked}};
}

Response JsonResponse(unsigned code, const Json& body) {
  // A state machine's message need not be UTF-8.
  return {code, "application/json",
          body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'};
}

Response Refusal(unsigned code, const Status& why) {
  return JsonResponse(code, {{"error", ErrorJson(why)}});
}

Response Refusal(const Status& why) {
  switch (why.code()) {
    case StatusCode::kInvalidArgument:
      return Refusal(400, why);
    case StatusCode::kNotFound:
    case StatusCode::kUnknownGroup:
      return Refusal(404, why);
    case StatusCode::kValueTooLarge:
      return Refusal(413, why);
    case StatusCode::kTooManyWaiters:
      return Refusal(429, why);
    case StatusCode::kStopped:
      return Refusal(503, why);
    default:
      return Refusal(409, why);
  }
}

}  // namespace synod::admin
