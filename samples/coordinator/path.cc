#include "coordinator/path.h"

#include <cstddef>

namespace coordinator {
namespace {

// Removes the first character of `text`. False if it is not allowed in a name.
bool TakeCharacter(std::string_view& text) {
  char32_t code = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (code < 0x80) return code >= 0x20 && code != 0x7f;
  if (code < 0xc0 || code >= 0xf0) return false;
  const std::size_t more = code < 0xe0 ? 1 : 2;
  if (text.size() < more) return false;
  code &= more == 1 ? 0x1f : 0x0f;
  for (const char byte : text.substr(0, more)) {
    if ((byte & 0xc0) != 0x80) return false;
    code = code << 6 | (byte & 0x3f);
  }
  text.remove_prefix(more);
  if (more == 1) return code >= 0xa0;
  return (code >= 0x800 && code < 0xd800) || (code > 0xf8ff && code < 0xfff0);
}

}  // namespace

bool IsValidPath(std::string_view path, bool sequential) {
  if (path == "/") return true;
  if (!path.starts_with('/')) return false;
  while (!path.empty()) {
    path.remove_prefix(1);
    std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(name.size());
    const bool gets_digits = sequential && path.empty();
    if (!gets_digits && (name.empty() || name == "." || name == "..")) return false;
    while (!name.empty()) {
      if (!TakeCharacter(name)) return false;
    }
  }
  return true;
}

}  // namespace coordinator
