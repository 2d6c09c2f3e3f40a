// Java's properties files, as people type them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "synod/status.h"

namespace coordinator {

struct Property {
  std::string key;
  std::string value;
  int line = 0;
};

// Takes `key=value`, `key: value` and `key value`, comments after # and !, backslashes that
// continue a line or quote a sign, any line ends and a byte order mark. Unlike Java, it also takes
// a # after a space as the start of a comment.
synod::Result<std::vector<Property>> ParseProperties(std::string_view text);

// Java's blanks are space, tab and form feed.
std::string_view Trim(std::string_view text);

// The start of `text` in quotes, fit for a one-line message.
std::string Quote(std::string_view text);

}  // namespace coordinator
