#pragma once

#include <exception>
#include <string>

namespace synod {

// What the exception being handled says. Only inside a catch block.
inline std::string DescribeException() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "something other than a std::exception";
  }
}

}  // namespace synod
