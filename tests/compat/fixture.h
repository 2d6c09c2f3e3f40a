// A copy of one fixture, and a node on it.
#pragma once

#include <gmock/gmock.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "compat/diary.h"
#include "log_storage_page.h"

namespace synod::compat {

class Transcript final : public Logger {
 public:
  void Log(LogLevel /*level*/, std::string_view message) override {
    const std::lock_guard lock(mutex_);
    text_.append(message).push_back('\n');
    grown_.notify_all();
  }

  std::string text() {
    const std::lock_guard lock(mutex_);
    return text_;
  }

  bool Await(std::string_view part) {
    std::unique_lock lock(mutex_);
    return grown_.wait_for(lock, std::chrono::seconds(60),
                           [&] { return text_.find(part) != std::string::npos; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable grown_;
  std::string text_;
};

struct Fixture {
  Fixture(const std::string& release, const std::string& name) {
    if (mkdtemp(home.data()) == nullptr) throw std::runtime_error("cannot create " + home);
    std::filesystem::copy(COMPAT_FIXTURES "/" + release + "/" + name, home,
                          std::filesystem::copy_options::recursive);
    options = DiaryOptions(NodeId{1}, home, network);
    options.logger = transcript;
  }
  ~Fixture() { std::filesystem::remove_all(home); }

  std::string home = ::testing::TempDir() + "synod-compat-XXXXXX";
  synod::testing::MemoryNetwork network;
  std::shared_ptr<Transcript> transcript = std::make_shared<Transcript>();
  Options options;  // They list a second node, so a start on a damaged log succeeds.
};

}  // namespace synod::compat
