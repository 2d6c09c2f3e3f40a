// The names of nodes.
#pragma once

#include <string_view>

namespace coordinator {

// By ZooKeeper's rules: absolute, with no empty, "." or ".." segment, and UTF-8 without control,
// private-use or supplementary characters. A sequential path is judged with its digits to come.
bool IsValidPath(std::string_view path, bool sequential = false);

// `path` is valid. The root is its own parent.
inline std::string_view ParentOf(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == 0 ? 1 : slash);
}

}  // namespace coordinator
