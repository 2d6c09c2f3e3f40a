#include "ctl/help.h"

#include <algorithm>
#include <sstream>

namespace synod::ctl {
namespace {

constexpr std::size_t kHelpWidth = 80;
constexpr std::size_t kHelpIndent = 26;

constexpr std::string_view kExitCodes = R"(
Exit codes:
  0  success                      4  refused: no token, or the wrong one
  1  failed                       5  outcome unknown
  2  wrong command line           6  unhealthy or damaged
  3  the node is unreachable      7  not confirmed
)";

// Continues `line` with `text`, and further lines at the same depth.
std::string Wrap(std::string line, std::string_view text) {
  const std::size_t indent = line.size();
  std::string out;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    if (line.size() > indent && line.size() + 1 + word.size() > kHelpWidth) {
      out += line + '\n';
      line.assign(indent, ' ');
    }
    line += Text(line.size() > indent ? " " : "", word);
  }
  return out + line + '\n';
}

std::string Item(std::string_view name, std::string_view text) {
  std::string line = Text("  ", name, "  ");
  line.resize(std::max(line.size(), kHelpIndent), ' ');
  return Wrap(line, text);
}

std::string FlagList(std::string_view title, const std::vector<Flag>& flags) {
  std::string out = flags.empty() ? "" : Text("\n", title, ":\n");
  for (const Flag& flag : flags) {
    out += Item(Text(flag.name, flag.value.empty() ? "" : "=", flag.value), flag.help);
  }
  return out;
}

std::string ProgramHelp(const Commands& commands) {
  std::string out = "Usage: synodctl COMMAND [FLAGS]\n\n";
  out += Wrap(
      "",
      "Inspects and repairs a Synod cluster. verify, dump, restore and recover work on "
      "directories, and the rest ask the admin server of any one node. When something is wrong, "
      "begin with 'synodctl status'. 'synodctl COMMAND --help' explains a command.");
  out += "\nCommands:\n";
  for (const Command& command : commands) out += Item(command.name, command.summary);
  return out + FlagList("Flags", CommonFlags()) + R"(
Examples:
  synodctl --admin=127.0.0.1:9101 status
  export SYNOD_ADMIN=127.0.0.1:9101 SYNOD_ADMIN_TOKEN_FILE=admin.token
  synodctl groups --trouble
  synodctl drain 3
)";
}

std::string CommandHelp(const Commands& commands, const Command& command) {
  std::string out = Text("Usage: ", UsageOf(command), " [FLAGS]\n\n",
                         Wrap("", Text(command.summary, ". ", command.details)),
                         FlagList("Flags", command.flags), "\nExamples:\n");
  for (const std::string_view example : command.examples) out += Text("  ", example, "\n");
  const std::string family = Text(command.name.substr(0, command.name.find(' ')), " ");
  std::string related;
  for (const Command& other : commands) {
    if (&other != &command && other.name.starts_with(family)) {
      related += Item(other.name, other.summary);
    }
  }
  if (!related.empty()) out += "\nRelated commands:\n" + related;
  return out + FlagList("Flags of every command", CommonFlags());
}

}  // namespace

std::vector<Flag> CommonFlags() {
  return {{"--admin", "HOST:PORT", "The admin server of the node to ask. Default: $SYNOD_ADMIN."},
          {"--token_file", "PATH",
           "Holds the token that changes need, and reads beyond loopback. Default: "
           "$SYNOD_ADMIN_TOKEN_FILE, or else the token itself in $SYNOD_ADMIN_TOKEN."},
          {"--timeout", "TIME", "How long an online command may take: 30s, 10m, 2h."},
          {"--json", "", "Print JSON in place of text."},
          {"--quiet", "", "Show no progress."},
          {"--help", "", "Explain the command."},
          {"--version", "", "Print the version."}};
}

std::string UsageOf(const Command& command) {
  std::string usage = Text("synodctl ", command.name);
  for (const std::string_view operand : command.operands) usage += Text(" ", operand);
  return usage;
}

std::string Help(const Commands& commands, const Command* command) {
  return Text(command == nullptr ? ProgramHelp(commands) : CommandHelp(commands, *command),
              kExitCodes);
}

}  // namespace synod::ctl
