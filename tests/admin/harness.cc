#include "admin/harness.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <array>
#include <fstream>
#include <stdexcept>

#include "support/free_port.h"

namespace synod::test {
namespace {

std::size_t AppendTo(char* bytes, std::size_t /*one*/, std::size_t size, void* text) {
  static_cast<std::string*>(text)->append(bytes, size);
  return size;
}

void Insist(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

class Puppet final : public StateMachine {
 public:
  Puppet(std::shared_ptr<Strings> strings, GroupId group)
      : strings_(std::move(strings)), group_(static_cast<int>(group.value())) {}

  Result<std::string> Execute(const Command& command) override {
    std::string value(command.value);
    if (strings_->faulty && value.starts_with("throw ")) throw std::runtime_error(value.substr(6));
    if (strings_->faulty && value.starts_with("fail ")) {
      return Status(StatusCode::kIoError, value.substr(5));
    }
    if (value == "block") Insist(Eventually([&] { return !strings_->faulty; }), "blocked for good");
    return value;
  }

  Result<Snapshot> TakeSnapshot() override {
    if (strings_->no_snapshot == group_) return StateMachine::TakeSnapshot();
    if (strings_->failing_snapshot == group_) return Status(StatusCode::kIoError, "out of film");
    return Snapshot([strings = strings_](SnapshotWriter& out) {
      Insist(Eventually([&] { return !strings->snapshots_hang; }), "a snapshot hung for good");
      return out.Append("state", "none");
    });
  }

  Status Restore(SnapshotReader& /*in*/) override { return Status::Ok(); }

 private:
  const std::shared_ptr<Strings> strings_;
  const int group_;
};

}  // namespace

Reply Fetch(const std::string& method, const std::string& url, const std::string& body,
            const std::vector<std::string>& headers) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  Insist(started == CURLE_OK, "libcurl did not start");
  Reply reply;
  CURL* curl = curl_easy_init();
  curl_slist* list = nullptr;
  for (const std::string& header : headers) list = curl_slist_append(list, header.c_str());
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 60L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_NOBODY, method == "HEAD" ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
  if (!body.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, AppendTo);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply.headers);
  curl_easy_perform(curl);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.code);
  curl_easy_cleanup(curl);
  curl_slist_free_all(list);
  return reply;
}

::testing::AssertionResult Refused(const Reply& reply, long code, const std::string& words) {
  if (reply.code == code) {
    const Json error = reply.json().at("error");
    if (error.at("code").is_string() && error.at("outcome_unknown") == false &&
        error.at("message").get<std::string>().find(words) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
  }
  return ::testing::AssertionFailure() << "got " << reply.code << " " << reply.body;
}

RawClient::RawClient(const std::string& address)
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in server{};
  server.sin_family = AF_INET;
  server.sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1)));
  server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const timeval patience{.tv_sec = 60, .tv_usec = 0};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  Insist(connect(socket_, reinterpret_cast<sockaddr*>(&server), sizeof server) == 0, "connect");
}

RawClient::~RawClient() { close(socket_); }

bool RawClient::Send(const std::string& bytes) const {
  return send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

std::string RawClient::ReadToEnd() const {
  std::string all;
  std::array<char, 4096> buffer{};
  ssize_t size = 0;
  while ((size = read(socket_, buffer.data(), buffer.size())) > 0) all.append(buffer.data(), size);
  Insist(size == 0 || errno == ECONNRESET, "the server kept a connection open");
  return all;
}

void KeptLog::Log(LogLevel level, std::string_view message) {
  const std::lock_guard lock(mutex_);
  text_.append(level >= LogLevel::kWarning ? "warning: " : "").append(message).append("\n");
}

std::string KeptLog::text() const {
  const std::lock_guard lock(mutex_);
  return text_;
}

Status ServedNode::Serve(AdminOptions options) {
  admin.reset();
  if (options.address.empty()) options.address = "0";
  options.logger = log;
  auto started = AdminServer::Start(*node, options);
  if (started.ok()) admin = std::move(started.value());
  return started.status();
}

std::string ServedNode::Write(const std::string& name, const std::string& content) const {
  std::ofstream(directory.path() / name, std::ios::binary) << content;
  return directory.path() / name;
}

Json ServedNode::Get(const std::string& path) const {
  const Reply reply = Fetch("GET", Url("/api/v1/" + path));
  Insist(reply.code == 200, path + ": " + reply.body);
  return reply.json();
}

Reply ServedNode::Change(const std::string& path, const std::string& body,
                         const std::string& method) const {
  return Fetch(method, Url("/api/v1/" + path), body,
               {std::string("Authorization: Bearer ") + kToken});
}

Json ServedNode::RunJob(const std::string& path, const std::string& body) const {
  return AwaitJob(Change(path, body));
}

Json ServedNode::AwaitJob(const Reply& started) const {
  Insist(started.code == 202, "no job: " + started.body);
  const std::string path = "jobs/" + started.json()["job"].get<std::string>();
  Insist(Eventually([&] { return Get(path)["state"] != "running"; }), "a job did not end");
  return Get(path);
}

void ServedNode::Break(int group, const std::string& value) const {
  strings->faulty = true;
  node->ProposeAsync(GroupId{group}, kPuppet, value, nullptr, {.timeout = std::chrono::minutes(1)});
  Insist(Eventually([&] { return !node->GetGroupStatus(GroupId{group}).value().error.ok(); }),
         "the group did not fail");
}

ServedCluster::ServedCluster(int founders, std::uint64_t groups, const Tweak& tweak, int joiners) {
  std::vector<Member> all;
  for (const int port : FreePorts(founders + joiners)) {
    all.push_back({NodeId{all.size() + 1}, "127.0.0.1:" + std::to_string(port)});
  }
  for (int i = 0; i < founders + joiners; ++i) {
    ServedNode& served = *nodes_.emplace_back(std::make_unique<ServedNode>());
    Options options;
    options.node_id = all[i].id;
    options.join = i >= founders;
    options.members = {all.begin(), options.join ? all.end() : all.begin() + founders};
    options.data_dir = served.directory.path() / "data";
    options.group_count = groups;
    options.segment_bytes = std::size_t{4} << 20;
    options.disk_reserve_bytes = std::size_t{1} << 20;
    options.balance_masters = false;
    options.lease = std::chrono::seconds(5);  // So that a busy machine causes no election.
    options.logger = std::make_shared<KeptLog>();
    options.metrics = served.metrics;
    options.RegisterStateMachine(kPuppet, [strings = served.strings](GroupId group) {
      return std::make_unique<Puppet>(strings, group);
    });
    if (tweak) tweak(options);
    served.node = PNode::Start(std::move(options)).value();
    const Status serving =
        served.Serve({.token_file = served.Write("token", kToken), .metrics = served.metrics});
    Insist(serving.ok(), serving.ToString());
  }
  for (int i = 0; i < founders; ++i) {
    Insist(Eventually([&] { return nodes_[i]->node->GetNodeStatus().value().ready.ok(); }),
           "a node did not become ready");
  }
}

}  // namespace synod::test
