// The settings that change at run time. The node says which there are.

#include <nlohmann/json.hpp>

#include "ctl/admin_client.h"
#include "ctl/command.h"
#include "synod/plugins/flags.h"
#include "text.h"

namespace synod::ctl {
namespace {

std::string ChooseSetting(const Json& settings, std::string_view word) {
  std::vector<std::string> names;
  for (const auto& setting : settings.items()) names.push_back(setting.key());
  return Choose("setting", word, names);
}

Json ParseSetting(const std::string& name, const Json& present, std::string_view text) {
  if (!present.is_number()) return Canonical(text);
  if (!name.ends_with("_bytes")) return RequireNumber(name, text);
  const Result<std::uint64_t> size = ParseSize(text);
  if (!size.ok()) Fail(Exit::kUsage, name, ": ", size.status().message());
  return size.value();
}

Exit ShowSettings(const Json& settings, Console& console) {
  console.Object(settings);
  std::vector<Row> rows;
  for (const auto& [name, value] : settings.items()) {
    rows.push_back({name, Show(value), name.ends_with("_bytes") ? ShowBytes(value) : ""});
  }
  console.Table(rows);
  return Exit::kSuccess;
}

Exit RunGetSettings(const Arguments& arguments, Console& console) {
  const Json settings = AdminClient(arguments, console).Get("settings");
  if (!arguments.Has("NAME")) return ShowSettings(settings, console);
  const std::string name = ChooseSetting(settings, *arguments.String("NAME"));
  console.Object({{name, settings.at(name)}});
  console.Line(Show(settings.at(name)));
  return Exit::kSuccess;
}

Exit RunSetSettings(const Arguments& arguments, Console& console) {
  AdminClient admin(arguments, console);
  const Json settings = admin.Get("settings");
  Json changes = Json::object();
  for (const std::string_view word : arguments.All("NAME=VALUE...")) {
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos) {
      Fail(Exit::kUsage, flags::Quote(word), " must be NAME=VALUE, such as log_level=debug");
    }
    const std::string name = ChooseSetting(settings, word.substr(0, equals));
    changes[name] = ParseSetting(name, settings.at(name), word.substr(equals + 1));
  }
  return ShowSettings(admin.Patch("settings", changes), console);
}

}  // namespace

Commands SettingCommands() {
  return {{.name = "settings get",
           .operands = {"[NAME]"},
           .summary = "Show the settings that can change at run time",
           .details = "With NAME it prints that value alone. The word 'get' may be left out.",
           .examples = {"synodctl settings", "synodctl settings get log_level"},
           .run = RunGetSettings},
          {.name = "settings set",
           .operands = {"NAME=VALUE..."},
           .summary = "Change settings until the node stops",
           .details = "All of them change, or none, and only on the node that is asked. Sizes take "
                      "units, as in 64MiB.",
           .examples = {"synodctl settings set log_level=debug",
                        "synodctl settings set retain_bytes=1GiB max_wait_ms=5000"},
           .run = RunSetSettings}};
}

}  // namespace synod::ctl
