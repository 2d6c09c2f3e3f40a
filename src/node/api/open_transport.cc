#include "node/api/open_transport.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

class TransportLogger final : public Logger {
 public:
  explicit TransportLogger(Reporter reporter) : reporter_(std::move(reporter)) {}

  void Log(LogLevel level, std::string_view message) override {
    if (level == LogLevel::kDebug) return reporter_.Debug(message);
    if (level == LogLevel::kInfo) return reporter_.Info(message);
    if (level == LogLevel::kWarning) return reporter_.Warning(message);
    reporter_.Error(message);
  }

 private:
  const Reporter reporter_;
};

// The send queues to the listed nodes share an eighth of the memory budget.
std::size_t SendQueueBytes(const Options& options) {
  return options.memory_budget_bytes / 8 / std::max<std::size_t>(options.members.size() - 1, 2);
}

Result<std::unique_ptr<Transport>> CallTransportFactory(const TransportFactory& factory,
                                                        const TransportOptions& options) {
  constexpr std::string_view kWho = "the factory in Options::transport ";
  try {
    Result<std::unique_ptr<Transport>> made = factory(options);
    if (!made.ok()) return Error(made.status().code(), kWho, "failed: ", made.status().message());
    if (!made.value()) return Error(StatusCode::kInvalidArgument, kWho, "returned null");
    return made;
  } catch (const std::exception& error) {
    return Error(StatusCode::kInvalidArgument, kWho, "threw: ", error.what());
  } catch (...) {
    return Error(StatusCode::kInvalidArgument, kWho, "threw an unknown exception");
  }
}

}  // namespace

Result<std::unique_ptr<Transport>> OpenTransport(const Options& options, const Reporter& reporter) {
  const TransportOptions wanted{.node_id = options.node_id,
                                .cluster_name = options.cluster_name,
                                .members = options.members,
                                .max_queue_bytes = SendQueueBytes(options),
                                .listen_address = options.listen_address,
                                .tls = options.tls,
                                .logger = std::make_shared<TransportLogger>(reporter),
                                .cluster_key_file = options.cluster_key_file,
                                .insecure_network = options.insecure_network};
  SYNOD_ASSIGN_OR_RETURN(std::unique_ptr<Transport> transport,
                         options.transport ? CallTransportFactory(options.transport, wanted)
                                           : NewTcpTransport(wanted));
  const bool keyed = !options.cluster_key_file.empty();
  if ((keyed || !options.tls.certificate_file.empty()) && !transport->UsesTls()) {
    return Error(StatusCode::kInvalidArgument, keyed ? "cluster_key_file" : "tls",
                 " is set, but the transport does not use it (its UsesTls is false)");
  }
  return transport;
}

}  // namespace synod
