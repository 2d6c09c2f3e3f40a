// The client of scripts/bench-coordinator: one libzookeeper-mt session that keeps a window of
// setData calls in flight, and prints how many succeeded per second.
#include <zookeeper/zookeeper.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kZnodes = 100;
constexpr std::chrono::seconds kPatience{60};

void Require(int code, const std::string& what) {
  if (code != ZOK) throw std::runtime_error(what + ": " + zerror(code));
}

class Load {
 public:
  Load(const std::string& address, std::size_t value_bytes)
      : value_(value_bytes, 'x'),
        handle_(zookeeper_init(address.c_str(), nullptr, 40'000, nullptr, nullptr, 0),
                zookeeper_close) {
    if (!handle_) throw std::runtime_error("cannot use the address " + address);
    // By default each call resolves the server's name again, and the client is all that is
    // measured.
    Require(zoo_set_servers_resolution_delay(handle_.get(), -1), "setting the resolution delay");
    const Clock::time_point deadline = Clock::now() + kPatience;
    while (zoo_state(handle_.get()) != ZOO_CONNECTED_STATE) {
      if (Clock::now() > deadline) throw std::runtime_error("cannot connect to " + address);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    for (int i = 0; i < kZnodes; ++i) {
      paths_.push_back("/load-" + std::to_string(i));
      const int code = zoo_create(handle_.get(), paths_.back().c_str(), "", 0, &ZOO_OPEN_ACL_UNSAFE,
                                  0, nullptr, 0);
      if (code != ZNODEEXISTS) Require(code, "create");
    }
  }

  // Writes per second, from the first call to the last reply.
  double Run(std::chrono::seconds duration, int window) {
    const std::int64_t versions = SumVersions();
    const Clock::time_point start = Clock::now();
    std::unique_lock lock(mutex_);
    end_ = start + duration;
    for (int i = 0; i < window; ++i) Send();
    if (!drained_.wait_until(lock, end_ + kPatience, [this] { return in_flight_ == 0; })) {
      throw std::runtime_error("the server stopped answering");
    }
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    Require(error_, "setData");
    if (SumVersions() - versions != sent_) {
      throw std::runtime_error("the znodes' versions do not match the acknowledged writes");
    }
    return static_cast<double>(sent_) / elapsed.count();
  }

 private:
  // Each reply sends the next write, so no thread of ours is woken in between.
  static void OnReply(int code, const Stat* /*stat*/, const void* context) {
    Load& load = *static_cast<Load*>(const_cast<void*>(context));
    const std::lock_guard lock(load.mutex_);
    if (code != ZOK) load.error_ = code;
    if (load.error_ == ZOK && Clock::now() < load.end_) load.Send();
    if (--load.in_flight_ == 0) load.drained_.notify_one();
  }

  void Send() {
    const int code = zoo_aset(handle_.get(), paths_[sent_++ % kZnodes].c_str(), value_.data(),
                              static_cast<int>(value_.size()), -1, OnReply, this);
    if (code == ZOK) {
      ++in_flight_;
    } else {
      error_ = code;
    }
  }

  std::int64_t SumVersions() {
    std::int64_t sum = 0;
    for (const std::string& path : paths_) {
      Stat stat{};
      Require(zoo_exists(handle_.get(), path.c_str(), 0, &stat), "exists");
      sum += stat.version;
    }
    return sum;
  }

  const std::string value_;
  std::vector<std::string> paths_;
  std::mutex mutex_;
  std::condition_variable drained_;
  Clock::time_point end_;
  std::int64_t sent_ = 0;
  int in_flight_ = 0;
  int error_ = ZOK;
  // Last, because closing it calls OnReply for whatever is still in flight.
  std::unique_ptr<zhandle_t, int (*)(zhandle_t*)> handle_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "usage: coordinator_load HOST:PORT SECONDS WINDOW VALUE_BYTES\n";
    return 2;
  }
  try {
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    Load load(argv[1], std::stoul(argv[4]));
    std::cout << load.Run(std::chrono::seconds(std::stoi(argv[2])), std::stoi(argv[3])) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
