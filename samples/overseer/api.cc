#include "overseer/api.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ascii.h"
#include "overseer/operations.h"

namespace overseer {
namespace {

constexpr std::size_t kMaxMessagesPerRequest = 1000;
constexpr std::size_t kMaxMessageBytes = std::size_t{64} << 10;
constexpr std::chrono::seconds kOutcomeWait{180};

// The message that is queued: all its parameters, as text.
Json CheckMessage(const Parameters& given, const Operation& operation) {
  operation.plan(given);
  Json message = given.all();
  message["operation"] = operation.name;
  if (given.Name("async", "") == "-1") throw Refusal("async cannot be -1");
  if (!given.Has("async")) message.erase("async");
  if (message.dump().size() > kMaxMessageBytes) throw Refusal("a message has at most 64 KiB");
  return message;
}

Json CheckMessage(const Parameters& given) {
  return CheckMessage(given, FindOperation(samples::Lowercase(given.Name("operation"))));
}

Json Repeated(const Json& id) {
  return {{"requestid", id}, {"error", "a task with this requestid exists already"}};
}

Json DescribeCollection(const Records& records, const Record& collection,
                        const std::vector<std::string>& wanted_shards) {
  Json description = *collection.value;
  Json& shards = description["shards"] = Json::object();
  for (const Record& shard : Under(records, "shard/" + collection.name())) {
    if (!wanted_shards.empty() && std::ranges::count(wanted_shards, shard.name()) == 0) continue;
    Json& replicas = (shards[shard.name()] = *shard.value)["replicas"] = Json::object();
    for (const Record& replica :
         Under(records, ShardName{collection.name(), shard.name()}.replicas())) {
      replicas[replica.name()] = *replica.value;
    }
  }
  return description;
}

// An empty `collection` means all.
std::size_t StatusBytes(const Records& records, const std::string& collection) {
  std::size_t bytes = 0;
  for (const auto& [key, record] : records) {
    const std::string below_kind = key.substr(key.find('/') + 1) + '/';
    if (collection.empty() || below_kind.starts_with(collection + '/')) {
      bytes += web::ReplyBytes(*record);
    }
  }
  return bytes;
}

Json NamesOf(const std::vector<Record>& records) {
  Json names = Json::array();
  for (const Record& record : records) names.push_back(record.name());
  return names;
}

}  // namespace

Json Api::Answer(const web::Request& request) {
  const bool posts = request.method == "POST";
  if (request.path == "/solr/admin/collections") {
    if (!posts && request.method != "GET") throw Refusal("this route takes GET and POST", 405);
    return Act(request.parameters, request.memory);
  }
  if (request.path != "/overseer/messages") {
    throw Refusal("the routes are /solr/admin/collections and /overseer/messages", 404);
  }
  if (!posts) throw Refusal("this route takes POST", 405);
  return TakeMessages(request);
}

Json Api::Act(const Parameters& given, web::MemoryShare& memory) {
  given.Choice("wt", {"json"}, "json");
  const std::string action = samples::Lowercase(given.Name("action"));
  if (action == "clusterstatus") return ClusterStatus(given, memory);
  if (action == "overseerstatus") return OverseerStatus();
  if (action == "requeststatus") return RequestStatus(given.Name("requestid"));
  if (action == "deletestatus") return DeleteStatus(given);
  if (action == "list") {
    const auto list = [](const Machine& machine) { return Under(machine.records(), "collection"); };
    const auto cost = [&](const Machine& machine) {
      return list(machine).size() * 2 * web::kCopiedEntryBytes;
    };
    return {{"collections", NamesOf(web::ReadWithin<Machine>(memory, node_, kGroup, kSmid, timeout_,
                                                             cost, list))}};
  }
  const Operation& operation = FindOperation(action);
  if (operation.internal) throw Refusal("'" + action + "' is a message for /overseer/messages");
  return Submit(CheckMessage(given, operation));
}

Json Api::TakeMessages(const web::Request& request) {
  if (request.body.empty()) return Submit(CheckMessage(request.parameters));
  if (!request.parameters.all().empty()) throw Refusal("give either parameters or a JSON body");
  const Json body = web::ParseJson(request.body, "the body");
  if (!body.is_array()) return Submit(CheckMessage(Parameters(body)));

  if (body.size() > kMaxMessagesPerRequest) throw Refusal("a request has at most 1000 messages");
  Json messages = Json::array();
  try {
    std::set<std::string> ids;  // The machine would blame a task that does not exist.
    for (const Json& given : body) {
      Json message = CheckMessage(Parameters(given));
      if (message.contains("async") && !ids.insert(message["async"]).second) {
        throw Refusal("an earlier one has the same async id");
      }
      messages.push_back(std::move(message));
    }
  } catch (const Refusal& refusal) {
    throw Refusal("message " + std::to_string(messages.size() + 1) + ": " + refusal.what());
  }
  const Json result = Propose({{"do", "enqueue"}, {"messages", std::move(messages)}});
  return result.contains("repeated") ? Repeated(result["repeated"]) : result;
}

Json Api::Submit(const Json& message) {
  Json request = {{"do", "enqueue"}, {"messages", Json::array({message})}};
  if (message.contains("async")) {
    const bool repeated = Propose(std::move(request)).contains("repeated");
    return repeated ? Repeated(message["async"]) : Json{{"requestid", message["async"]}};
  }

  Waiter waiter = std::make_shared<std::promise<Json>>();
  std::future<Json> future = waiter->get_future();
  Propose(std::move(request), &waiter);
  const web::Clock::time_point deadline = web::Clock::now() + kOutcomeWait;
  const auto ready = [&] {
    return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  for (std::uint64_t seen = outcomes_.count(); !ready(); seen = outcomes_.count()) {
    if (!outcomes_.WaitPast(seen, deadline)) {
      throw Refusal("the message is queued, and the overseer has not reached it yet", 500);
    }
  }
  const Json outcome = future.get();
  if (outcome.is_null())
    throw Refusal("the message was queued, and this node has lost track of its outcome", 500);
  if (outcome.contains("error")) throw Refusal(outcome["error"]);
  return outcome["response"];
}

Json Api::Propose(Json request, void* context) {
  return web::DecodeResult(node_.Propose(kGroup, kSmid, web::EncodeCommand(std::move(request)),
                                         {.timeout = timeout_, .context = context}));
}

// The records are shared, so the reply is built without holding up the state machine.
Records Api::CopyRecords(web::MemoryShare& memory) {
  return web::ReadWithin<Machine>(
      memory, node_, kGroup, kSmid, timeout_,
      [](const Machine& machine) { return machine.records().size() * web::kCopiedEntryBytes; },
      [](const Machine& machine) { return machine.records(); });
}

Json Api::ClusterStatus(const Parameters& given, web::MemoryShare& memory) {
  const std::string wanted = given.Identifier("collection", "");
  const std::vector<std::string> shards = web::SplitList(given.Text("shard", ""));
  const Records records = CopyRecords(memory);
  memory.Add(StatusBytes(records, wanted));
  Json collections = Json::object();
  for (const Record& collection : Under(records, "collection")) {
    if (!wanted.empty() && collection.name() != wanted) continue;
    collections[collection.name()] = DescribeCollection(records, collection, shards);
  }
  if (!wanted.empty()) {
    if (collections.empty()) throw Refusal("there is no collection " + wanted);
    for (const std::string& shard : shards) {
      if (!collections[wanted]["shards"].contains(shard))
        throw Refusal("there is no shard " + shard);
    }
  }
  return {
      {"cluster", {{"collections", collections}, {"live_nodes", NamesOf(Under(records, "node"))}}}};
}

Json Api::OverseerStatus() {
  const auto [queued, statistics] = Read([](const Machine& machine) {
    return std::pair(machine.queue().size(), machine.statistics());
  });
  const synod::GroupStatus group = web::Must(node_.GetGroupStatus(kGroup));
  Json status = {{"leader", std::to_string(group.master.value())},
                 {"term", group.term.value()},
                 {"overseer_queue_size", queued},
                 {"overseer_operations", Json::object()},
                 {"collection_operations", Json::object()}};
  for (const auto& [name, figures] : statistics.items()) {
    const double total_ms = figures["micros"].get<double>() / 1000;
    const double count = figures["requests"].get<double>() + figures["errors"].get<double>();
    status[FindOperation(name).internal ? "overseer_operations" : "collection_operations"][name] = {
        {"requests", figures["requests"]},
        {"errors", figures["errors"]},
        {"recent_failures", figures["recent_failures"]},
        {"totalTime", total_ms},
        {"avgTimePerRequest", total_ms / count}};
  }
  return status;
}

Json Api::RequestStatus(const std::string& id) {
  const Json task = Read([id](const Machine& machine) { return machine.DescribeTask(id); });
  const std::string state = task["state"];
  Json reply = task.value("response", Json::object());
  reply["status"] = {{"state", state},
                     {"msg", state == "notfound" ? "did not find [" + id + "] among the tasks"
                                                 : "found [" + id + "] in " + state + " tasks"}};
  if (task.contains("error")) reply["exception"] = {{"msg", task["error"]}, {"rspCode", 400}};
  return reply;
}

Json Api::DeleteStatus(const Parameters& given) {
  const std::string id = given.Name("requestid", "");
  if (given.Flag("flush", false) != id.empty())
    throw Refusal("give either requestid or flush=true");
  const Json removed = Propose({{"do", "forget"}, {"requestid", id}});
  if (id.empty()) return {{"status", "cleared " + removed.dump() + " stored responses"}};
  return {{"status", removed == 0 ? "[" + id + "] not found in stored responses"
                                  : "successfully removed stored response for [" + id + "]"}};
}

}  // namespace overseer
