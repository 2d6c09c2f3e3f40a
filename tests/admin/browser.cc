#include "admin/browser.h"

#include <unistd.h>

#include <csignal>
#include <stdexcept>

namespace synod::test {
namespace {

Arguments ChromiumCommand(const std::string& profile) {
  // It reads commands from descriptor 3 and answers on 4.
  const char* const launch =
      R"sh(exec "$(command -v chromium-headless-shell || echo chromium)" "$@" )sh"
      "3<&0 4>&1 1>&2 </dev/null";
  Arguments command{"sh",
                    "-c",
                    launch,
                    "sh",
                    "--headless",
                    "--disable-gpu",
                    "--disable-quic",
                    "--no-first-run",
                    "--disable-background-networking",
                    "--disable-component-update",
                    "--disable-sync",
                    "--disable-dev-shm-usage",
                    "--no-proxy-server",
                    "--remote-debugging-pipe",
                    "--user-data-dir=" + profile,
                    std::string("--host-resolver-rules=MAP ") + Browser::kForeignName +
                        " 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"};
  if (geteuid() == 0) command.emplace_back("--no-sandbox");  // It does not start as root otherwise.
  return command;
}

}  // namespace

Browser::Browser() : process_(ChromiumCommand(profile_.path())) {
  const Json tab = Call("Target.createTarget", {{"url", "about:blank"}});
  session_ = Call("Target.attachToTarget",
                  {{"targetId", tab["targetId"]}, {"flatten", true}})["sessionId"];
}

// It ends, with its children, when its pipe does.
Browser::~Browser() {
  process_.EndInput();
  EXPECT_TRUE(Eventually([this] { return process_.HasEnded(); }));
}

Json Browser::Call(const std::string& method, const Json& parameters) {
  Json call{{"id", ++last_call_}, {"method", method}, {"params", parameters}};
  if (!session_.empty()) call["sessionId"] = session_;
  process_.Type(call.dump() + '\0');
  Json answer;
  const auto answered = [&] {
    const std::string output = process_.output();
    for (std::size_t end = 0; (end = output.find('\0', read_)) != std::string::npos;) {
      const Json message = Json::parse(output.substr(read_, end - read_));
      read_ = end + 1;
      if (message.value("id", 0) == last_call_) answer = message;
    }
    return !answer.is_null() || process_.HasEnded();
  };
  if (!Eventually(answered) || answer.is_null()) {
    throw std::runtime_error("Chromium did not answer " + method + ":\n" + process_.errors());
  }
  return answer.value("result", Json::object());
}

void Browser::Open(const std::string& url) { Call("Page.navigate", {{"url", url}}); }

Json Browser::Evaluate(const std::string& expression) {
  Json outcome =
      Call("Runtime.evaluate",
           {{"expression", expression}, {"awaitPromise", true}, {"returnByValue", true}});
  return outcome.contains("exceptionDetails") ? Json() : outcome["result"]["value"];
}

::testing::AssertionResult Browser::Shows(const std::string& selector, const std::string& text) {
  Json seen;
  const auto shown = [&] {
    seen = Evaluate("(e => e.checkVisibility() && e.innerText)(document.querySelector(" +
                    Json(selector).dump() + "))");
    return seen.is_string() && seen.get<std::string>().find(text) != std::string::npos;
  };
  if (Eventually(shown)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << selector << " shows " << seen;
}

}  // namespace synod::test
