#include "flag_file.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "text.h"

namespace synod::flags {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
constexpr int kMaxFiles = 64;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

Result<std::string> ParseValue(std::string_view value) {
  if (value.starts_with('"') || value.starts_with('\'')) {
    if (value.find(value.front(), 1) != value.size() - 1) {
      return Invalid("a quoted value must end with its closing quote");
    }
    return std::string(value.substr(1, value.size() - 2));
  }
  for (std::size_t i = 0; i + 1 < value.size(); ++i) {
    const std::string_view rest = value.substr(i + 1);
    if (kSpace.find(value[i]) != std::string_view::npos &&
        (rest.starts_with('#') || rest.starts_with("--") || rest == "\\")) {
      return Invalid("is " + Quote(rest) +
                     " part of the value? Quote the value if so; otherwise keep each flag and "
                     "comment on a line of its own");
    }
  }
  return std::string(value);
}

Result<std::string> ParseLine(std::string_view line) {
  if (line.find('\0') != std::string_view::npos) return Invalid("this is not UTF-8 text");
  if (!line.starts_with('-')) return Invalid("expected --name=value, found " + Quote(line));
  std::string name(line.substr(0, line.find_first_of("= \t")));
  std::string_view rest = Trim(line.substr(name.size()));
  if (rest.empty()) {
    // On a command line, such a flag would take the next one as its value.
    gflags::CommandLineFlagInfo info;
    const std::string bare = name.substr(name.starts_with("--") ? 2 : 1);
    if (bare.empty() ||
        (gflags::GetCommandLineFlagInfo(bare.c_str(), &info) && info.type != "bool")) {
      return Invalid(Quote(name) + " needs a value");
    }
    return name;
  }
  if (rest.starts_with('=')) rest = Trim(rest.substr(1));
  const Result<std::string> value = ParseValue(rest);
  if (!value.ok()) return value.status();
  return name + "=" + value.value();
}

Result<std::vector<std::string>> ReadFlagFile(const std::string& path) {
  std::string text(kMaxFileBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (file.good()) return Invalid("it is larger than 1 MiB");
  if (!file.eof()) return Invalid(std::generic_category().message(errno));
  text.resize(file.gcount());
  return ParseFlagFile(text);
}

Status Expand(const std::vector<std::string>& arguments, int& files_left,
              std::vector<std::string>& expanded) {
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& argument = *next++;
    const std::string name = argument.substr(0, argument.find('='));
    if (name != "--flagfile" && name != "-flagfile") {
      expanded.push_back(argument);
      continue;
    }
    if (name == argument && next == arguments.end()) return Invalid("--flagfile needs a path");
    const std::string path = name == argument ? *next++ : argument.substr(name.size() + 1);
    const std::string where = "--flagfile " + Quote(path) + ": ";
    if (--files_left < 0) return Invalid(where + "too many files; does it include itself?");
    const auto flags = ReadFlagFile(path);
    if (!flags.ok()) return Invalid(where + flags.status().message());
    if (Status status = Expand(flags.value(), files_left, expanded); !status.ok()) return status;
  }
  return Status::Ok();
}

}  // namespace

Result<std::vector<std::string>> ParseFlagFile(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> arguments;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = Trim(text.substr(0, end));
    text.remove_prefix(end);
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
    if (line.empty() || line.starts_with('#')) continue;
    Result<std::string> argument = ParseLine(line);
    if (!argument.ok()) {
      return Invalid("line " + std::to_string(number) + ": " + argument.status().message());
    }
    arguments.push_back(std::move(argument).value());
  }
  return arguments;
}

Result<std::vector<std::string>> ExpandFlagFiles(const std::vector<std::string>& arguments) {
  std::vector<std::string> expanded;
  int files_left = kMaxFiles;
  if (Status status = Expand(arguments, files_left, expanded); !status.ok()) return status;
  return expanded;
}

}  // namespace synod::flags
