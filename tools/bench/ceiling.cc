// The ceiling: what this machine allows for durable three-way replication.
//
// Three processes on loopback. The first batches whatever values are waiting, sends the batch to
// the other two and writes it itself; a value is done once two of the three have synced it. There
// is no election, checksum, index or state machine, so an engine can approach these figures but
// should not expect to beat them by more than noise.
//
//   synod-ceiling DIR blocking|async CALLERS VALUE_BYTES SECONDS
//
// blocking: CALLERS threads, each waiting for its own value. async: CALLERS values in flight.
// DIR must be on the disk under test and support O_DIRECT. Prints one line of JSON.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "synod/internal/parse_number.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kBlockBytes = 4096;
constexpr size_t kBatchBytes = 1 << 20;
constexpr size_t kLogBytes = 128 << 20;

void Require(bool ok, const char* what) {
  if (!ok) {
    std::perror(what);
    _exit(1);
  }
}

// Not O_TMPFILE, which the file systems of many containers lack.
int OpenUnnamedFile(const std::string& dir) {
  std::string path = dir + "/ceiling-XXXXXX";
  const int fd = mkostemp(path.data(), O_DIRECT);
  if (fd >= 0) unlink(path.c_str());
  return fd;
}

// A file written once in advance and then overwritten in a ring, so a sync touches no metadata.
class Log {
 public:
  explicit Log(const std::string& dir)
      : fd_(OpenUnnamedFile(dir)),
        buffer_(static_cast<char*>(std::aligned_alloc(kBlockBytes, 2 * kBatchBytes))) {
    Require(fd_ >= 0, dir.c_str());
    std::memset(buffer_, 1, 2 * kBatchBytes);
    for (size_t done = 0; done < kLogBytes; done += kBatchBytes) Append(kBatchBytes);
  }

  char* buffer() { return buffer_; }

  void Append(size_t bytes) {
    bytes = (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
    if (offset_ + bytes > kLogBytes) offset_ = 0;
    Require(pwrite(fd_, buffer_, bytes, static_cast<off_t>(offset_)) == static_cast<ssize_t>(bytes),
            "pwrite");
    Require(fdatasync(fd_) == 0, "fdatasync");
    offset_ += bytes;
  }

 private:
  int fd_;
  char* buffer_;
  size_t offset_ = 0;
};

void Send(int socket, const void* data, size_t bytes, int flags = 0) {
  if (send(socket, data, bytes, flags | MSG_NOSIGNAL) != static_cast<ssize_t>(bytes)) _exit(1);
}

void Receive(int socket, void* data, size_t bytes) {
  if (recv(socket, data, bytes, MSG_WAITALL) != static_cast<ssize_t>(bytes)) _exit(1);
}

bool Readable(int socket) {
  pollfd entry{socket, POLLIN, 0};
  return poll(&entry, 1, 0) > 0;
}

// Syncs every batch that has arrived, then reports how many it holds.
[[noreturn]] void Follow(int socket, const std::string& dir) {
  Log log(dir);
  for (uint64_t batches = 0;;) {
    Send(socket, &batches, sizeof batches);
    size_t filled = 0;
    do {
      size_t bytes = 0;
      Receive(socket, &bytes, sizeof bytes);
      Receive(socket, log.buffer() + filled, bytes);
      filled += bytes;
      ++batches;
    } while (filled < kBatchBytes && Readable(socket));
    log.Append(filled);
  }
}

int StartFollower(const std::string& dir) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* raw = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  Require(bind(listener, raw, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, raw, &size) == 0,
          "listen");
  const int near = socket(AF_INET, SOCK_STREAM, 0);
  Require(connect(near, raw, size) == 0, "connect");
  const int far = accept(listener, nullptr, nullptr);
  const int on = 1;
  for (int end : {near, far}) setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Follow(far, dir);
  }
  close(far);
  return near;
}

class Leader {
 public:
  Leader(const std::string& dir, bool blocking, size_t callers, size_t value_bytes)
      : followers_{StartFollower(dir), StartFollower(dir)},
        log_(dir),
        blocking_(blocking),
        callers_(callers),
        value_(value_bytes, '\0') {
    std::ranges::generate(value_, std::mt19937(1));
    for (int follower : followers_) Receive(follower, &acknowledged_, sizeof acknowledged_);
  }

  void Run(std::chrono::seconds duration) {
    const auto start = Clock::now();
    for (Caller& caller : callers_) {
      if (blocking_) {
        std::thread([this, &caller] { CallInLoop(caller); }).detach();
      } else {
        Submit(caller, start);
      }
    }
    while (Clock::now() < start + duration) CollectAcknowledgements(/*wait=*/!Replicate());
    Report(std::chrono::duration<double>(Clock::now() - start).count());
  }

 private:
  struct Caller {
    Clock::time_point submitted;
    std::mutex mutex;
    std::condition_variable wake;
    bool done = false;
  };

  void Submit(Caller& caller, Clock::time_point now) {
    caller.submitted = now;
    {
      std::lock_guard lock(mutex_);
      waiting_.push_back(&caller);
    }
    work_.notify_one();
  }

  void CallInLoop(Caller& caller) {
    for (;;) {
      Submit(caller, Clock::now());
      std::unique_lock lock(caller.mutex);
      caller.wake.wait(lock, [&] { return caller.done; });
      caller.done = false;
    }
  }

  // Sends and syncs one batch. False if no value was waiting.
  bool Replicate() {
    std::vector<Caller*> batch;
    {
      std::unique_lock lock(mutex_);
      work_.wait(lock, [&] { return !waiting_.empty() || !in_flight_.empty(); });
      const size_t count = std::min(waiting_.size(), kBatchBytes / value_.size());
      const auto end = waiting_.begin() + static_cast<std::ptrdiff_t>(count);
      batch.assign(waiting_.begin(), end);
      waiting_.erase(waiting_.begin(), end);
    }
    if (batch.empty()) return false;
    const size_t bytes = batch.size() * value_.size();
    for (size_t at = 0; at < bytes; at += value_.size()) {
      std::memcpy(log_.buffer() + at, value_.data(), value_.size());
    }
    for (int follower : followers_) {
      Send(follower, &bytes, sizeof bytes, MSG_MORE);
      Send(follower, log_.buffer(), bytes);
    }
    log_.Append(bytes);
    in_flight_.push_back(std::move(batch));
    return true;
  }

  void CollectAcknowledgements(bool wait) {
    std::array<pollfd, 2> entries{{{followers_[0], POLLIN, 0}, {followers_[1], POLLIN, 0}}};
    for (int timeout = wait ? -1 : 0; poll(entries.data(), 2, timeout) > 0; timeout = 0) {
      for (const pollfd& entry : entries) {
        uint64_t batches = 0;
        if (entry.revents != 0) Receive(entry.fd, &batches, sizeof batches);
        acknowledged_ = std::max(acknowledged_, batches);
      }
    }
    for (; completed_ < acknowledged_; ++completed_, in_flight_.pop_front()) {
      const auto now = Clock::now();
      for (Caller* caller : in_flight_.front()) Complete(*caller, now);
    }
  }

  void Complete(Caller& caller, Clock::time_point now) {
    latencies_us_.push_back(
        std::chrono::duration<float, std::micro>(now - caller.submitted).count());
    if (!blocking_) return Submit(caller, now);
    {
      std::lock_guard lock(caller.mutex);
      caller.done = true;
    }
    caller.wake.notify_one();
  }

  void Report(double seconds) {
    Require(!latencies_us_.empty(), "no value completed");
    std::ranges::sort(latencies_us_);
    const size_t count = latencies_us_.size();
    std::printf("{\"per_second\": %.0f, \"p50_us\": %.0f, \"p99_us\": %.0f}\n",
                static_cast<double>(count) / seconds, latencies_us_[count / 2],
                latencies_us_[count * 99 / 100]);
    std::fflush(stdout);
  }

  std::array<int, 2> followers_;
  Log log_;
  bool blocking_;
  std::vector<Caller> callers_;
  std::string value_;

  std::mutex mutex_;
  std::condition_variable work_;
  std::deque<Caller*> waiting_;

  std::deque<std::vector<Caller*>> in_flight_;
  uint64_t acknowledged_ = 0;
  uint64_t completed_ = 0;
  std::vector<float> latencies_us_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc == 6 ? argv[2] : "";
  const auto number = [&](int index) { return synod::ParseNumber<long>(argv[index]).value_or(0); };
  if ((mode != "blocking" && mode != "async") || number(3) < 1 || number(4) < 1 ||
      number(4) > static_cast<long>(kBatchBytes) || number(5) < 1) {
    std::fputs("usage: synod-ceiling DIR blocking|async CALLERS VALUE_BYTES(1..1048576) SECONDS\n",
               stderr);
    return 2;
  }
  Leader leader(argv[1], mode == "blocking", number(3), number(4));
  leader.Run(std::chrono::seconds(number(5)));
  _exit(0);  // Blocked caller threads still refer to the leader.
}
