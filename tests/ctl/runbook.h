// One section of docs/runbooks.md, whose commands a test runs as they stand there.
#pragma once

#include <gtest/gtest.h>

#include <cctype>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>

#include "ctl/harness.h"

namespace synod::test {

class Runbook {
 public:
  Runbook(const std::string& title, const Admins& admins) : admins_(admins) {
    const std::string page = ReadFile(SYNOD_DOCS "/runbooks.md");
    const std::size_t start = page.find("\n## " + title + '\n');
    text_ = page.substr(start, page.find("\n## ", start + 1) - start);
    std::istringstream lines(text_);
    int step = 0;
    bool code = false;
    for (std::string line; std::getline(lines, line);) {
      if (line.find(". ") == 1 && std::isdigit(line[0]) != 0) step = line[0] - '0';
      if (line.find("```") != std::string::npos) {
        code = !code;
      } else if (code) {
        scripts_[step] += line + '\n';
      }
    }
  }
  Runbook(const Runbook&) = delete;
  Runbook& operator=(const Runbook&) = delete;

  ~Runbook() {
    if (testing::Test::HasFailure()) return;
    for (const auto& [step, script] : scripts_) {
      EXPECT_TRUE(done_.contains(step)) << "no test runs:\n" << script;
    }
  }

  const std::string& text() const { return text_; }

  void Set(const std::string& name, const std::string& value) { variables_[name] = value; }

  // Sets $NODE and $ADMIN, or with the prefix "NEW_", $NEW_NODE and $NEW_ADMIN.
  void SetNode(int id, const std::string& prefix = "") {
    Set(prefix + "NODE", std::to_string(id));
    Set(prefix + "ADMIN", admins_.address(id));
  }

  Outcome Step(int number, const std::optional<std::string>& typed = std::nullopt) {
    done_.insert(number);
    return Run(scripts_.at(number), typed);
  }

  // For a step that is meant for another kind of cluster, on which another test runs it.
  void Skip(int number) { done_.insert(number); }

  Outcome Run(const std::string& script, const std::optional<std::string>& typed = std::nullopt) {
    Set("SYNOD_ADMIN_TOKEN_FILE", admins_.token_file());
    return Shell(script, variables_, typed);
  }

 private:
  const Admins& admins_;
  std::string text_;
  std::map<int, std::string> scripts_;
  std::set<int> done_;
  Variables variables_;
};

}  // namespace synod::test
