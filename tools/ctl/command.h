// What a command takes and does. One description serves the parser and --help.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ctl/arguments.h"
#include "ctl/console.h"
#include "ctl/failure.h"

namespace synod::ctl {

// A name means a switch in every command that has it, or in none.
struct Flag {
  std::string_view name;
  std::string_view value;  // Such as "GROUP". Empty for a switch.
  std::string_view help;
};

struct Command {
  std::string_view name;  // One word or two. Its first word alone means the first that has it.
  std::vector<std::string_view> operands{};  // "NODE", or "[GROUP]" if optional, or "SETTING...".
  std::string_view summary;
  std::string_view details;
  std::vector<Flag> flags{};
  std::vector<std::string_view> examples;
  std::function<Exit(const Arguments&, Console&)> run{};
};

using Commands = std::vector<Command>;

Command StatusCommand();
Command ClusterCommand();
Commands DrainCommands();
Commands GroupCommands();
Commands MemberCommands();
Commands PlacementCommands();
Commands NodeCommands();
Commands StateCommands();
Commands SettingCommands();
Command VerifyCommand();
Command DumpCommand();
Commands ForceNewClusterCommands();

}  // namespace synod::ctl
