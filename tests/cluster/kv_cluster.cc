#include "cluster/kv_cluster.h"

#include <gtest/gtest.h>

#include <csignal>
#include <exception>
#include <iostream>
#include <stdexcept>

#include "cluster/client.h"
#include "support/free_port.h"
#include "synod/pnode.h"

namespace synod::test {

std::string MembersFlag(const std::vector<int>& ports) {
  std::string flag = "--members=";
  for (std::size_t i = 0; i < ports.size(); ++i) {
    flag += (i == 0 ? "" : ",") + std::to_string(i + 1) + "@127.0.0.1:" + std::to_string(ports[i]);
  }
  return flag;
}

KvCluster::KvCluster(int nodes, std::uint64_t groups, Arguments flags)
    : groups_(groups),
      flags_(std::move(flags)),
      peer_ports_(FreePorts(nodes)),
      client_ports_(FreePorts(nodes)),
      nodes_(nodes) {}

KvCluster::~KvCluster() {
  for (int id = 1; id <= std::ssize(nodes_); ++id) {
    if (nodes_[id - 1] != nullptr) Stop(id, SIGTERM);
  }
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) std::cerr << logs_;
}

Arguments KvCluster::CommandLine(int id) const {
  const auto entry = [&](int node) {
    return std::to_string(node) + "@127.0.0.1:" + std::to_string(peer_port(node));
  };
  const bool joins = contacts_.contains(id);
  const std::vector<int> founders(peer_ports_.begin(), peer_ports_.end() - std::ssize(contacts_));
  Arguments arguments{
      Program("synod-kv"),
      "--id=" + std::to_string(id),
      joins ? "--members=" + entry(id) + ',' + entry(contacts_.at(id)) : MembersFlag(founders),
      "--data_dir=" + (directory() / std::to_string(id)).string(),
      "--groups=" + std::to_string(groups_),
      "--listen=127.0.0.1:" + std::to_string(port(id)),
      "--timeout_ms=60000",
      "--segment_size=4MiB",
      "--disk_reserve=1MiB"};
  if (joins) arguments.emplace_back("--join");
  arguments.insert(arguments.end(), flags_.begin(), flags_.end());
  return arguments;
}

void KvCluster::Start(int id, Arguments wrapper, const Arguments& flags) {
  for (const std::string& argument : CommandLine(id)) wrapper.push_back(argument);
  wrapper.insert(wrapper.end(), flags.begin(), flags.end());
  auto node = std::make_unique<Process>(std::move(wrapper));
  if (!node->Prints("serving clients")) throw std::runtime_error("no start:\n" + node->errors());
  nodes_.at(id - 1) = std::move(node);
}

void KvCluster::StartAll() {
  for (int id = 1; id <= std::ssize(nodes_); ++id) Start(id);
  AwaitMasters(1);
}

int KvCluster::AddJoiner(int contact) {
  peer_ports_.push_back(FreePorts(1)[0]);
  client_ports_.push_back(FreePorts(1)[0]);
  nodes_.emplace_back();
  const int id = static_cast<int>(nodes_.size());
  contacts_[id] = contact;
  return id;
}

void KvCluster::Kill(const std::vector<int>& ids) {
  for (const int id : ids) nodes_.at(id - 1)->Signal(SIGKILL);
  for (const int id : ids) Stop(id, SIGKILL);
}

void KvCluster::Stop(int id, int signal) {
  const std::unique_ptr<Process> node = std::move(nodes_.at(id - 1));
  node->Signal(signal);
  if (Eventually([&] { return node->HasEnded(); })) {
    EXPECT_EQ(node->Wait(), signal == SIGKILL ? 128 + SIGKILL : 0) << "node " << id;
  } else {
    ADD_FAILURE() << "node " << id << " did not stop";
  }
  logs_ += "--- node " + std::to_string(id) + " ---\n" + node->errors();
}

int KvCluster::AwaitMasters(int id) const {
  const std::string first = "group0:master=";
  Client client(port(id));
  std::string info;
  const auto all_known = [&] {
    info = client.Call({"INFO"});
    return info.find(first) != std::string::npos && info.find("master=0") == std::string::npos;
  };
  if (!Eventually(all_known)) throw std::runtime_error("some group has no master:\n" + info);
  return std::stoi(info.substr(info.find(first) + first.size()));
}

std::uint64_t KvCluster::Info(int id, std::uint64_t group, const std::string& field) const {
  const std::string info = Client(port(id)).Call({"INFO"});
  const std::size_t at = info.find(field + '=', info.find("group" + std::to_string(group) + ':'));
  if (at == std::string::npos) throw std::runtime_error("INFO has no " + field + ":\n" + info);
  return std::stoull(info.substr(at + field.size() + 1));
}

std::string KvCluster::KeyIn(std::uint64_t group) const {
  for (int i = 0; i < 100000; ++i) {
    std::string key = "key" + std::to_string(i);
    if (GroupOf(key, groups_) == GroupId{group}) return key;
  }
  throw std::runtime_error("no key is in that group");
}

}  // namespace synod::test
