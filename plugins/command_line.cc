#include <gflags/gflags.h>

#include <cstdlib>
#include <iostream>

#include "flag_file.h"
#include "synod/plugins/flags.h"
#include "text.h"

DECLARE_bool(help);

namespace synod {
namespace {

// Leaves out the dozens of flags that gflags and glog define for themselves.
void PrintHelp(const std::string& usage) {
  std::vector<gflags::CommandLineFlagInfo> all;
  gflags::GetAllFlags(&all);
  std::cout << usage << "\n\n";
  for (const gflags::CommandLineFlagInfo& flag : all) {
    if (flag.filename.find("src/gflags") != std::string::npos ||
        flag.filename.ends_with("src/logging.cc") || flag.filename.ends_with("src/utilities.cc") ||
        flag.filename.ends_with("src/vlog_is_on.cc")) {
      continue;
    }
    std::cout << "  --" << flag.name << '=' << flag.default_value << "\n      " << flag.description
              << '\n';
  }
  std::cout << "  --flagfile=\n      A file of flags, one to a line.\n"
            << "  --helpfull\n      Also lists the flags of the libraries in use.\n";
}

}  // namespace

Status ParseCommandLine(int argc, char** argv, const std::string& usage) {
  auto arguments = flags::ExpandFlagFiles({argv + 1, argv + argc});
  if (!arguments.ok()) return arguments.status();
  std::vector<char*> pointers{argv[0]};
  for (std::string& argument : arguments.value()) pointers.push_back(argument.data());
  int count = static_cast<int>(pointers.size());
  char** rest = pointers.data();

  gflags::SetUsageMessage(usage);
  gflags::ParseCommandLineNonHelpFlags(&count, &rest, /*remove_flags=*/true);
  if (FLAGS_help) {
    PrintHelp(usage);
    std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe): no thread has started.
  }
  gflags::HandleCommandLineHelpFlags();
  if (count > 1) {
    return flags::Invalid("unexpected argument " + flags::Quote(rest[1]) +
                          ": write flags as --name=value, and quote a value that has spaces");
  }
  return Status::Ok();
}

}  // namespace synod
