#include "overseer/machine.h"

#include <algorithm>
#include <set>
#include <utility>

namespace overseer {
namespace {

constexpr std::size_t kRecentFailures = 10;

std::size_t BytesOf(const Json& message) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : message.items()) {
    bytes += name.size() + value.get_ref<const std::string&>().size();
  }
  return bytes;
}

}  // namespace

Json Machine::DescribeTask(const std::string& request_id) const {
  const auto found = tasks_.find(request_id);
  if (found == tasks_.end()) return {{"state", "notfound"}};
  const Task& task = found->second;
  if (!task.outcome) return {{"state", task.message <= started_ ? "running" : "submitted"}};
  Json description = *task.outcome;
  description["state"] = description.contains("error") ? "failed" : "completed";
  return description;
}

Json Machine::Apply(const Json& request, const synod::Command& command) {
  const std::string verb = request.at("do");
  if (verb == "enqueue") return Enqueue(request.at("messages"), command.context);
  if (verb == "forget") return Forget(request);
  if (verb == "start") {
    started_ = request.at("through");
  } else if (verb == "commit") {
    Commit(request);
  } else {
    throw Refusal("'" + verb + "' is not supported");
  }
  return {};
}

// It takes all of them or none. A request id names one task, whoever has made the command.
Json Machine::Enqueue(const Json& messages, void* context) {
  std::size_t bytes = queue_bytes_;
  std::set<std::string> request_ids;
  for (const Json& message : messages) {
    bytes += BytesOf(message);
    const std::string id = message.value("async", "");
    if (!id.empty() && (tasks_.contains(id) || !request_ids.insert(id).second)) {
      return {{"repeated", id}};
    }
  }
  if (queue_.size() + messages.size() > kMaxQueueMessages || bytes > kMaxQueueBytes) {
    throw Refusal("the overseer's queue is full", 503);
  }
  for (const Json& message : messages) Push(std::make_shared<Json>(message));
  if (context != nullptr) {
    waiters_[head_ + queue_.size() - 1] = *static_cast<Waiter*>(context);
  }
  arrivals_.Advance();
  return {{"queued", messages.size()}};
}

// The new state and the dequeue are one value, so a message has taken effect exactly if it has
// left the queue.
void Machine::Commit(const Json& request) {
  const Json& outcomes = request.at("outcomes");
  const Json& changes = request.at("changes");
  // The term shuts out other overseers. This shuts out a commit whose outcome was unknown, and
  // which the same overseer has since made again.
  if (request.at("head") != head_ || outcomes.size() > queue_.size()) {
    throw Refusal("the queue has moved on");
  }
  for (const auto& [key, record] : changes.items()) {
    records_.erase(key);
    if (!record.is_null()) records_.emplace(key, std::make_shared<Json>(record));
  }
  for (const Json& outcome : outcomes) Finish(outcome);
}

// Returns how many finished tasks it has removed.
Json Machine::Forget(const Json& request) {
  const std::string id = request.value("requestid", "");
  return std::erase_if(finished_, [&](const auto& entry) {
    return (id.empty() || entry.second == id) && tasks_.erase(entry.second) != 0;
  });
}

void Machine::Push(SharedJson message) {
  const std::string id = message->value("async", "");
  if (!id.empty()) tasks_[id].message = head_ + queue_.size();
  queue_bytes_ += BytesOf(*message);
  queue_.push_back(std::move(message));
}

void Machine::Finish(const Json& outcome) {
  const Json& message = *queue_.front();
  Count(message.value("operation", ""), outcome);
  if (const std::string id = message.value("async", ""); !id.empty()) {
    tasks_[id].outcome = std::make_shared<Json>(outcome);
    finished_[head_] = id;
  }
  if (finished_.size() > kMaxFinishedTasks)
    tasks_.erase(finished_.extract(finished_.begin()).mapped());
  if (const auto waiter = waiters_.extract(head_)) {
    waiter.mapped()->set_value(outcome);
    outcomes_.Advance();
  }
  queue_bytes_ -= BytesOf(message);
  queue_.pop_front();
  ++head_;
}

void Machine::Count(const std::string& operation, const Json& outcome) {
  Json& figures = statistics_[operation];
  if (figures.is_null()) {
    figures = {{"requests", 0}, {"errors", 0}, {"micros", 0}, {"recent_failures", Json::array()}};
  }
  const auto add = [&](const char* name, std::int64_t amount) {
    figures[name] = figures[name].get<std::int64_t>() + amount;
  };
  add("micros", outcome.value("micros", std::int64_t{0}));
  add(outcome.contains("error") ? "errors" : "requests", 1);
  if (!outcome.contains("error")) return;
  Json& failures = figures["recent_failures"];
  failures.push_back(outcome["error"]);
  if (failures.size() > kRecentFailures) failures.erase(0);
}

std::vector<web::Line> Machine::Freeze() const {
  const Json progress = {{"head", head_}, {"started", started_}, {"statistics", statistics_}};
  std::vector<web::Line> lines{{Json::array({"progress"}), std::make_shared<Json>(progress)}};
  for (const auto& [key, record] : records_)
    lines.push_back({Json::array({"record", key}), record});
  for (const SharedJson& message : queue_) lines.push_back({Json::array({"message"}), message});
  for (const auto& [message, id] : finished_) {
    lines.push_back({Json::array({"task", id, message}), tasks_.at(id).outcome});
  }
  return lines;
}

void Machine::Load(const std::vector<web::Line>& lines) {
  records_.clear();
  queue_.clear();
  queue_bytes_ = 0;
  tasks_.clear();
  finished_.clear();
  for (const auto& [key, value] : lines) {
    if (key.at(0) == "progress") {
      head_ = value->at("head");
      started_ = value->at("started");
      statistics_ = value->at("statistics");
    } else if (key.at(0) == "record") {
      records_[key.at(1)] = value;
    } else if (key.at(0) == "message") {
      Push(value);
    } else {
      tasks_[key.at(1)] = {key.at(2), value};
      finished_[key.at(2)] = key.at(1);
    }
  }
  AbandonWaiters(head_);
}

void Machine::AbandonWaiters(MessageId before) {
  while (!waiters_.empty() && waiters_.begin()->first < before) {
    waiters_.extract(waiters_.begin()).mapped()->set_value(Json());
  }
  outcomes_.Advance();
}

}  // namespace overseer
