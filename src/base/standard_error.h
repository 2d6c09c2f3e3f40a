#pragma once

#include <string_view>

namespace synod {

// Adds the line end. It bypasses stdio, whose lock a blocked write would keep from every other
// thread and from exit.
void WriteToStandardError(std::string_view line);

}  // namespace synod
