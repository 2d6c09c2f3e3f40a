#include "set_aside.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <system_error>

#include "synod/internal/parse_number.h"

namespace synod::ldb {
namespace {

namespace fs = std::filesystem;

std::uintmax_t BytesInFiles(const fs::path& directory) {
  std::uintmax_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator file(directory, error), end; file != end; file.increment(error)) {
    const std::uintmax_t size = file->file_size(error);
    if (!error) bytes += size;
  }
  return bytes;
}

// The entries of `parent` whose names are `prefix` and a number, by that number.
std::map<std::uint32_t, fs::path> FindNumbered(const fs::path& parent, const std::string& prefix) {
  std::map<std::uint32_t, fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix)) continue;
    const auto number = ParseNumber<std::uint32_t>(name.substr(prefix.size())).value_or(0);
    if (name == prefix + std::to_string(number)) found[number] = entry->path();
  }
  return found;
}

std::string AsidePrefix(const fs::path& directory) {
  return directory.filename().string() + ".damaged-";
}

}  // namespace

Result<fs::path> SetAside(const fs::path& directory) {
  const fs::path parent = directory.parent_path();
  const std::string prefix = AsidePrefix(directory);
  const std::map<std::uint32_t, fs::path> earlier = FindNumbered(parent, prefix);
  const std::uint32_t number = earlier.empty() ? 1 : earlier.rbegin()->first + 1;
  fs::path aside = parent / (prefix + std::to_string(number));
  std::error_code error;
  fs::rename(directory, aside, error);
  if (error) {
    return Status(StatusCode::kIoError, "cannot move " + directory.string() + " to " +
                                            aside.string() + ": " + error.message());
  }
  const auto largest = std::ranges::max_element(
      earlier, {}, [](const auto& entry) { return BytesInFiles(entry.second); });
  for (const auto& [other, path] : earlier) {
    // A copy that cannot be removed is tried again when files are next set aside.
    if (other != largest->first) fs::remove_all(path, error);
  }
  return aside;
}

std::vector<fs::path> ListSetAside(const fs::path& directory) {
  std::vector<fs::path> paths;
  for (const auto& [number, path] : FindNumbered(directory.parent_path(), AsidePrefix(directory))) {
    paths.push_back(path);
  }
  return paths;
}

}  // namespace synod::ldb
