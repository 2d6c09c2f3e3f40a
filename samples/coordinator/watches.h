// The one-shot watches of this server's connections. They are not replicated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "coordinator/command.h"
#include "coordinator/tree.h"

namespace coordinator {

// A data watch on a node that does not exist waits for its creation.
enum class WatchKind : std::uint8_t { kData, kChildren };

class Watches {
 public:
  static constexpr std::size_t kMaxBytesPerConnection = std::size_t{32} << 20;

  struct Notice {
    Epoch connection;
    EventType type;
    std::string_view path;  // Points into the change, as does `acl`.
    const Acl& acl;
  };

  std::size_t size() const { return size_; }
  std::size_t bytes() const { return bytes_; }
  std::size_t BytesOf(Epoch connection) const;

  // False if the connection has too many. Setting one twice is harmless.
  [[nodiscard]] bool Add(Epoch connection, WatchKind kind, std::string_view path);
  void RemoveAll(Epoch connection);

  // Removes the watches that the change sets off. Those on the node come before its parent's.
  std::vector<Notice> Fire(const Change& change);

 private:
  using Target = std::pair<WatchKind, std::string>;
  struct Holdings {
    std::set<const Target*> targets;  // Keys of `watchers_`.
    std::size_t bytes = 0;
  };

  std::set<Epoch> Take(WatchKind kind, std::string_view path);

  std::map<Target, std::set<Epoch>> watchers_;
  std::map<Epoch, Holdings> holdings_;
  std::size_t size_ = 0;
  std::size_t bytes_ = 0;  // Of all holdings.
};

}  // namespace coordinator
