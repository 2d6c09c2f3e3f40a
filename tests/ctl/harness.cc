#include "ctl/harness.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "cluster/client.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

Outcome RunWith(const Variables& variables, const Arguments& command) {
  Arguments line{"env", "-uSYNOD_ADMIN", "-uSYNOD_ADMIN_TOKEN", "-uSYNOD_ADMIN_TOKEN_FILE"};
  for (const auto& [name, value] : variables) line.emplace_back(name).append("=").append(value);
  line.insert(line.end(), command.begin(), command.end());
  Process process(line);
  const int exit = process.Wait();
  return {exit, process.output(), process.errors()};
}

}  // namespace

testing::AssertionResult Outcome::Is(int code, const std::string& text) const {
  if (exit == code && (out + err).find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "it ended with " << exit << ":\n" << out << err;
}

Outcome Ctl(const Arguments& arguments, const Variables& variables) {
  Arguments command{Program("synodctl")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return RunWith(variables, command);
}

Outcome Shell(const std::string& script, const Variables& variables,
              const std::optional<std::string>& typed) {
  const std::string prelude = "set -eu; PATH='" + Program("") + "':$PATH\n";
  if (!typed) return RunWith(variables, {"bash", "-c", prelude + script});
  const int keyboard = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  std::array<char, 64> terminal{};
  if (unlockpt(keyboard) != 0 || ptsname_r(keyboard, terminal.data(), terminal.size()) != 0 ||
      write(keyboard, typed->data(), typed->size()) != std::ssize(*typed)) {
    throw std::runtime_error("cannot make a terminal");
  }
  Outcome outcome =
      RunWith(variables, {"bash", "-c", prelude + "exec <" + terminal.data() + "\n" + script});
  close(keyboard);
  return outcome;
}

void WriteFile(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::map<std::string, std::string> Fingerprint(const std::filesystem::path& root) {
  std::map<std::string, std::string> prints;
  const auto add = [&](const std::filesystem::directory_entry& entry) {
    const std::string bytes = entry.is_directory() ? "" : ReadFile(entry);
    prints[entry.path()] = std::to_string(entry.last_write_time().time_since_epoch().count()) +
                           ' ' + std::to_string(std::hash<std::string>()(bytes));
  };
  add(std::filesystem::directory_entry(root));
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) add(entry);
  return prints;
}

Admins::Admins() : ports_(FreePorts(6)) {
  WriteFile(token_file(), std::string(kAdminToken) + '\n');
  std::filesystem::permissions(token_file(), std::filesystem::perms::owner_read);
}

Arguments Admins::NodeFlags(int id) const {
  return {"--admin=" + address(id), "--admin_token_file=" + token_file()};
}

Outcome Admins::Ask(int id, const Arguments& arguments) const {
  return Ctl(arguments, {{"SYNOD_ADMIN", address(id)}, {"SYNOD_ADMIN_TOKEN_FILE", token_file()}});
}

AdminCluster::AdminCluster(int nodes, Arguments flags)
    : KvCluster(nodes, kGroups, std::move(flags)), founders_(nodes) {}

void AdminCluster::Launch(int id, const Arguments& flags) {
  Arguments all = NodeFlags(id);
  all.emplace_back("--lease_ms=500");
  all.insert(all.end(), flags.begin(), flags.end());
  Start(id, {}, all);
}

void AdminCluster::LaunchAll() {
  for (int id = 1; id <= founders_; ++id) Launch(id);
  for (int id = 1; id <= founders_; ++id) AwaitMasters(id);
}

std::string AdminCluster::Call(int id, const Arguments& words) const {
  return Client(port(id)).Call(words);
}

}  // namespace synod::test
