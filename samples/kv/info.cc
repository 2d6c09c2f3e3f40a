#include "kv/info.h"

#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <string_view>

#include "kv/replies.h"
#include "kv/resp.h"

namespace kv {
namespace {

std::string_view Brief(const synod::Status& status) {
  return status.ok() ? "ok" : synod::ToString(status.code());
}

void DescribeShare(const synod::PNode& node, std::ostream& text) {
  const std::vector<synod::GroupId> held = node.ListGroups();
  const auto leads = [&](synod::GroupId group) { return node.IsMaster(group); };
  text << "groups_held:" << held.size() << "\r\ngroups_led:" << std::ranges::count_if(held, leads)
       << "\r\n";
}

synod::Status DescribeGroups(const synod::PNode& node, std::ostream& text) {
  for (std::uint64_t group = 0; group < node.group_count(); ++group) {
    const synod::Result<synod::GroupStatus> found = node.GetGroupStatus(synod::GroupId{group});
    if (!found.ok()) return found.status();
    const synod::GroupStatus& status = found.value();
    text << "group" << group << ":master=" << status.master << ",term=" << status.term
         << ",chosen=" << status.chosen_instance << ",executed=" << status.executed_instance
         << ",checkpoint=" << status.checkpoint_instance << ",trimmed=" << status.trimmed_instance
         << ",pin=" << ToString(status.pin);
    if (!status.error.ok()) text << ",error=" << synod::ToString(status.error.code());
    text << "\r\n";
  }
  return synod::Status::Ok();
}

}  // namespace

std::string InfoReply(const synod::PNode& node, const ServerFacts& server,
                      const std::vector<std::string>& sections) {
  const auto asked = [&](std::string_view name) { return std::ranges::count(sections, name) > 0; };
  const bool all = sections.empty() || asked("all") || asked("default") || asked("everything");
  std::ostringstream text;
  const auto begin = [&](std::string_view name, std::string_view title) {
    if (!all && !asked(name)) return false;
    text << (text.view().empty() ? "# " : "\r\n# ") << title << "\r\n";
    return true;
  };
  if (begin("server", "Server")) {
    const auto uptime = std::chrono::steady_clock::now() - server.started;
    text << "redis_version:" << kRedisVersion
         << "\r\nredis_mode:standalone\r\nprocess_id:" << getpid()
         << "\r\nuptime_in_seconds:" << uptime / std::chrono::seconds(1) << "\r\n";
  }
  if (begin("clients", "Clients")) {
    text << "connected_clients:" << server.clients << "\r\nmaxclients:" << server.max_clients
         << "\r\n";
  }
  if (begin("memory", "Memory")) {
    text << "client_memory:" << server.memory.used()
         << "\r\nclient_memory_budget:" << server.memory.limit()
         << "\r\nclients_waiting_for_memory:" << server.memory.waiting()
         << "\r\nclients_dropped_for_memory:" << server.dropped_clients << "\r\n";
  }
  if (begin("synod", "Synod")) {
    text << "node_id:" << node.id() << "\r\ngroups:" << node.group_count() << "\r\n";
  }
  if (begin("share", "Share")) DescribeShare(node, text);
  if (begin("disk", "Disk")) {
    const synod::Result<synod::NodeStatus> found = node.GetNodeStatus();
    if (!found.ok()) return FailedReadReply(found.status());
    const synod::NodeStatus& status = found.value();
    text << "disk:" << Brief(status.disk) << "\r\nlog_bytes:" << status.log_bytes
         << "\r\npinning_groups:" << status.pinning_groups.size()
         << "\r\ndirectory:" << Brief(status.directory)
         << "\r\nrepairs:values=" << status.repairs.values << ",records=" << status.repairs.records
         << ",checkpoints=" << status.repairs.checkpoints << ",replicas=" << status.repairs.replicas
         << "\r\n";
  }
  if (begin("clock", "Clock")) {
    const synod::Result<synod::NodeStatus> found = node.GetNodeStatus();
    if (!found.ok()) return FailedReadReply(found.status());
    const synod::Status& clock = found.value().clock;
    text << "clock:" << (clock.ok() ? "ok" : clock.message()) << "\r\n";
  }
  if (begin("groups", "Groups")) {
    if (synod::Status done = DescribeGroups(node, text); !done.ok()) return FailedReadReply(done);
  }
  return BulkReply(text.view());
}

}  // namespace kv
