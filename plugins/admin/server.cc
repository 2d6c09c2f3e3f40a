#include <system_error>
#include <utility>

#include "guard.h"
#include "listener.h"
#include "request_loop.h"
#include "router.h"
#include "synod/plugins/admin.h"
#include "synod/queued_logger.h"
#include "words.h"

namespace synod {
namespace {

class StandardErrorLogger final : public Logger {
 public:
  explicit StandardErrorLogger(std::shared_ptr<QueuedLogger> queue) : queue_(std::move(queue)) {}

  void Log(LogLevel level, std::string_view message) override {
    if (level >= LogLevel::kInfo) queue_->Log(level, admin::Cat("synod: ", message));
  }

 private:
  const std::shared_ptr<QueuedLogger> queue_;
};

}  // namespace

class AdminServer::Impl {
 public:
  std::string address;
  std::unique_ptr<admin::Handler> router;
  std::unique_ptr<admin::RequestLoop> http;  // It stops before the router goes.
};

Result<std::unique_ptr<AdminServer>> AdminServer::Start(PNode& node, const AdminOptions& options) {
  if (options.client_timeout.count() <= 0 || options.client_timeout > std::chrono::hours(1)) {
    return admin::Invalid("AdminOptions::client_timeout must be from 1 ms to 1 hour");
  }
  Result<admin::Listener> bound = admin::Listen(options.address);
  if (!bound.ok()) return bound.status();
  admin::Listener& listener = bound.value();
  const Result<admin::Guard> guard = admin::Guard::Create(options, listener);
  if (!guard.ok()) return guard.status();

  const auto queue = QueuedLogger::Start(options.logger, admin::Cat("node ", node.id(), ": "));
  if (!queue.ok()) return queue.status();
  AdminOptions complete = options;
  complete.logger = queue.value();
  if (!options.logger) complete.logger = std::make_shared<StandardErrorLogger>(queue.value());
  auto impl = std::make_unique<Impl>();
  impl->address = listener.address;
  try {
    impl->router = admin::NewRouter(node, guard.value(), complete);
    auto http =
        admin::RequestLoop::Start(std::move(listener.port), *impl->router, options.client_timeout);
    if (!http.ok()) return http.status();
    impl->http = std::move(http).value();
  } catch (const std::system_error& error) {
    return Status(StatusCode::kIoError, admin::Cat("the system refused a thread: ", error.what()));
  }

  const auto log = [&](LogLevel level, const auto&... parts) {
    complete.logger->Log(level, admin::Cat("node ", node.id(), ": the admin ", parts...));
  };
  log(LogLevel::kInfo, "server is at http://", impl->address, "/",
      guard.value().read_only() ? ", read-only" : "");
  if (!listener.loopback) {
    log(LogLevel::kWarning, "server listens beyond loopback, on ", impl->address, ", without TLS: ",
        guard.value().reads_need_token() ? "" : "whoever reaches it can read the status, and ",
        "whoever sees its traffic can take the token");
  }
  if (guard.value().token_is_short()) {
    log(LogLevel::kWarning, "token is short enough to guess; try `openssl rand -hex 32`");
  }
  queue.value()->Flush();
  return std::unique_ptr<AdminServer>(new AdminServer(std::move(impl)));
}

AdminServer::AdminServer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
AdminServer::~AdminServer() = default;

const std::string& AdminServer::address() const { return impl_->address; }

}  // namespace synod
