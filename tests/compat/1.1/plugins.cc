// A program written for release 1.1, which uses what that adds to the plugins and to the headers
// that serve them. They have tests of their own, so this is only compiled and linked.
#include <synod/extension.h>
#include <synod/plugins/admin.h>
#include <synod/plugins/asio.h>
#include <synod/plugins/glog_logger.h>
#include <synod/plugins/leveldb.h>
#include <synod/queued_logger.h>
#include <synod/synod.h>

#include <asio/io_context.hpp>

namespace synod {
namespace {

constexpr GroupId kGroup{0};
constexpr Smid kStock{1};

template <typename T>
void Have(const std::same_as<T> auto&... /*values*/) {}

class Stock final : public LevelDbStateMachine {
 public:
  Result<std::string> Apply(const Command& command, Keys& keys) override {
    keys.Put(command.value, EncodeNumber(DecodeNumber(keys.Get(command.value).value_or("")) + 1));
    keys.SetTimer(command.value, command.time);
    keys.CancelTimer("other");
    if (command.value.size() + kNumberBytes > kMaxRowBytes) keys.RollBack();
    return "";
  }
  Result<std::string> Answer(std::string_view query, const Keys& keys) const override {
    const Keys::Visitor visit = [](std::string_view, std::string_view) { return true; };
    keys.Scan(query, "", visit);
    return "";
  }
  Status OnTimer(const Command& /*command*/, std::string_view name, Keys& keys) override {
    keys.Delete(name);
    return Status::Ok();
  }
  void Load(const Keys& keys) override { LevelDbStateMachine::Load(keys); }
  std::optional<std::chrono::system_clock::time_point> NextWakeUp() const override { return {}; }
  Status WakeUp(const Command& command) override { return Execute(command).status(); }
};

class Companion final : public Extension {
 public:
  Status OnStart(PNode& /*node*/) override { return Status::Ok(); }
  void OnStop() override {}
};

void UseLogger() {
  const std::shared_ptr<QueuedLogger> queue =
      QueuedLogger::Start(QueueGlogStandardError().value(), "prefix").value();
  queue->Log(LogLevel::kInfo, "line");
  Have<bool>(queue->TryLog(LogLevel::kInfo, "line"), AdminOptions().insecure_network);
  queue->Flush(QueuedLogger::kPatience);
  Have<std::uint64_t>(queue->dropped_lines());
}

void UseAsio(PNode& pnode) {
  asio::io_context io;
  const AsioNode node(pnode, io.get_executor());
  Have<AsioNode::executor_type>(node.get_executor());
  Have<NodeId>(node.pnode().id());
  const auto proposed = [](const Result<Receipt>&) {};
  const ProposeOptions options;
  node.Propose(kGroup, kStock, "value", proposed);
  node.Propose(kGroup, kStock, "value", options, proposed);
  node.Propose(kGroup, kStock, "value", {.request_id = "id"}, proposed);
  node.Read(kGroup, kStock, "query", [](const Result<std::string>&) {});
  node.ReadLog(kGroup, Position{}, [](const Result<LogPage>&) {});
  const auto reached = [](const Result<Position>&) {};
  node.WaitFor(kGroup, Position{}, reached);
  node.Call(&PNode::CheckpointAsync, kGroup, CheckpointOptions{}, reached);
  const auto read = [](const Stock& stock) {
    return stock.ReadKeys([](const Keys& keys) { return keys.Get("key").has_value(); }).value();
  };
  node.ReadWith<Stock>(kGroup, kStock, read, [](const Result<bool>&) {});
  io.run();
}

void UsePlugins() {
  Options options;
  const LevelDbFactory factory = [](GroupId) { return std::make_unique<Stock>(); };
  RegisterLevelDbStateMachine(options, kStock, factory,
                              LevelDbOptions{.directory = "stock",
                                             .version = 2,
                                             .version_of = [](std::string_view) { return 1U; },
                                             .digest_version = 1});
  const ExtensionFactory extension = [](Options&) { return std::make_unique<Companion>(); };
  options.extensions.push_back(extension);
  UseAsio(*PNode::Start(options).value());
  UseLogger();
}

}  // namespace
}  // namespace synod

int main() { synod::UsePlugins(); }
