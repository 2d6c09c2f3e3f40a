#include "client_port.h"

#include <gflags/gflags.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "ascii.h"
#include "open_files.h"
#include "synod/internal/http_server.h"
#include "synod/internal/parse_number.h"
#include "synod/plugins/flags.h"

DEFINE_string(listen, "", "Where clients connect. Beyond loopback it needs --password_file.");
DEFINE_string(password_file, "", "Holds the password that clients must show.");
DEFINE_uint32(max_clients, 700,
              "Further clients are refused. synod-kv first drops the oldest that has not "
              "authenticated.");
DEFINE_string(client_memory, "256MiB",
              "Bounds the requests and replies that the node holds for all its clients together.");
DEFINE_uint32(timeout_ms, 10000, "How long a client waits for a reply before it gets an error.");

namespace samples {
namespace {

constexpr std::uint64_t kLeastClientMemory = std::uint64_t{1} << 20;

synod::Status Invalid(const std::string& why) { return {synod::StatusCode::kInvalidArgument, why}; }

}  // namespace

void SetDefaultListen(const char* address) {
  gflags::SetCommandLineOptionWithMode("listen", address, gflags::SET_FLAGS_DEFAULT);
}

void SetDefaultTimeout(std::chrono::milliseconds timeout) {
  gflags::SetCommandLineOptionWithMode("timeout_ms", std::to_string(timeout.count()).c_str(),
                                       gflags::SET_FLAGS_DEFAULT);
}

synod::Result<ClientPort> ClientPortFromFlags() {
  if (FLAGS_timeout_ms == 0) return Invalid("--timeout_ms must not be 0");
  if (FLAGS_max_clients == 0) return Invalid("--max_clients must not be 0");
  if (const rlim_t files = RaiseFileLimit(); FLAGS_max_clients + kFilesForTheNode > files) {
    return Invalid("--max_clients plus " + std::to_string(kFilesForTheNode) +
                   " exceeds the limit of " + std::to_string(files) +
                   " open files; lower it or raise `ulimit -n`");
  }

  const std::string_view address = Trim(FLAGS_listen, " ");
  const std::size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::uint16_t port =
      synod::ParseNumber<std::uint16_t>(address.substr(colon + 1)).value_or(0);
  if (colon == std::string_view::npos || host.empty() || port == 0) {
    return Invalid("--listen is '" + FLAGS_listen + "', not host:port with a port from 1 to 65535");
  }
  // An empty path is most likely a script's unset variable, and must not open the port.
  synod::Result<Password> password = Password();
  if (!gflags::GetCommandLineFlagInfoOrDie("password_file").is_default) {
    password = Password::FromFile(FLAGS_password_file);
  }
  if (!password.ok()) return password.status();
  const synod::Result<std::uint64_t> memory = synod::ParseSize(FLAGS_client_memory);
  if (!memory.ok()) return Invalid("--client_memory: " + memory.status().message());
  if (memory.value() < kLeastClientMemory) {
    return Invalid("--client_memory: it must be at least 1MiB");
  }
  return ClientPort{FLAGS_listen,
                    std::string(host),
                    std::to_string(port),
                    FLAGS_max_clients,
                    memory.value(),
                    std::chrono::milliseconds(FLAGS_timeout_ms),
                    std::move(password).value()};
}

synod::Status CheckNotOpenToStrangers(const ClientPort& port, int socket, bool insecure_network) {
  if (port.password.required() || insecure_network || synod::IsBoundToLoopback(socket)) {
    return synod::Status::Ok();
  }
  return Invalid("--listen=" + port.address +
                 " is beyond loopback, so whoever reaches it could read and change all data. Give "
                 "--password_file (`openssl rand -hex 32 >FILE` makes one), or listen on "
                 "127.0.0.1, or accept the risk with --insecure_network");
}

}  // namespace samples
