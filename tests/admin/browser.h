// Headless Chromium, driven through its DevTools pipe. It can reach only loopback.
#pragma once

#include <string>

#include "admin/harness.h"

namespace synod::test {

class Browser {
 public:
  // In this browser it is a name of 127.0.0.1.
  static constexpr const char* kForeignName = "foreign.test";

  Browser();
  ~Browser();

  // A command of the DevTools protocol, to the one tab.
  Json Call(const std::string& method, const Json& parameters = Json::object());

  void Open(const std::string& url);

  // The value of a JavaScript expression, once that has settled. Null if it throws.
  Json Evaluate(const std::string& expression);

  // Waits until the visible text of the first element that `selector` finds has `text`.
  ::testing::AssertionResult Shows(const std::string& selector, const std::string& text);

 private:
  TemporaryDirectory profile_;
  Process process_;
  std::string session_;
  int last_call_ = 0;
  std::size_t read_ = 0;
};

}  // namespace synod::test
