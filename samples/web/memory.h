// Bounds the memory that all requests take together.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <optional>
#include <set>

namespace web {

class MemoryShare;

// Unwinds a request that its share is too small for. The server waits for room and then calls the
// handler again, so a handler must not have changed anything when it throws this.
struct NeedsMemory : std::exception {};

// Its shares take at most `limit` together, except that one may take more while it is alone.
// Thread-safe.
class MemoryPool {
 public:
  explicit MemoryPool(std::size_t limit) : limit_(limit) {}

  // Ends every wait, now and from now on.
  void Close();

 private:
  friend class MemoryShare;

  // The caller holds `mutex_`.
  bool Fits(const MemoryShare& share, std::size_t bytes) const;
  void Assign(MemoryShare& share, std::size_t bytes);
  void DropStalled(std::size_t wanted);

  const std::size_t limit_;

  std::mutex mutex_;
  std::condition_variable freed_;
  std::set<MemoryShare*> holders_;
  std::size_t total_ = 0;
  bool closed_ = false;
};

// One request's part of a pool. One thread at a time.
class MemoryShare {
 public:
  // A share up to this size is not counted, so a small request never waits.
  static constexpr std::size_t kAllowanceBytes = std::size_t{64} << 10;

  // `socket` is the request's connection, which stays open for as long as the share lives.
  MemoryShare(MemoryPool& pool, int socket) : pool_(pool), socket_(socket) {}
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;
  ~MemoryShare() { Set(0); }

  // Call one of these before spending `bytes` more. They never wait.
  [[nodiscard]] bool TryAdd(std::size_t bytes);
  void Add(std::size_t bytes) {
    if (!TryAdd(bytes)) throw NeedsMemory();
  }

  // Follows a failed add, once the memory has been freed. Waits until the same adds will succeed,
  // and holds nothing meanwhile, so waits cannot deadlock. Throws a Refusal after `timeout`.
  void AwaitRoom(std::chrono::milliseconds timeout);

  // For memory that is spent already, whether or not it fits.
  void Set(std::size_t bytes);

  // Whether it is up to the client when the memory is freed. If the client then takes long while
  // the pool is short, its connection is shut down.
  void set_waits_for_client(bool waits);

 private:
  friend class MemoryPool;

  MemoryPool& pool_;
  const int socket_;
  std::size_t used_ = 0;

  // Written under the pool's mutex.
  std::size_t held_ = 0;
  std::optional<std::chrono::steady_clock::time_point> waiting_since_;
  bool dropped_ = false;
};

}  // namespace web
