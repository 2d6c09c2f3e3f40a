// The watches of this server's connections. They are not replicated.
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

// A connection may hold all four on one path, and each lives its own life.
enum class WatchKind : std::uint8_t {
  kData,        // Fires once. On a node that does not exist it waits for its creation.
  kChildren,    // Fires once.
  kPersistent,  // Hears what those two hear, and stays.
  kRecursive,   // Hears what a data watch on its node or on any below would hear, and stays.
};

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
  bool Has(Epoch connection, WatchKind kind, std::string_view path) const;
  void Remove(Epoch connection, WatchKind kind, std::string_view path);
  void RemoveAll(Epoch connection);

  // Removes the one-shot watches that the change sets off. A connection gets at most one notice for
  // the node, and then one for its parent.
  std::vector<Notice> Fire(const Change& change);

 private:
  using Target = std::pair<WatchKind, std::string>;
  using TargetView = std::pair<WatchKind, std::string_view>;
  struct TargetOrder {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    bool operator()(TargetView left, TargetView right) const { return left < right; }
  };
  struct Holdings {
    std::set<const Target*> targets;  // Keys of `watchers_`.
    std::size_t bytes = 0;
  };

  // Adds the watchers to `hearers`, and removes their watches if those fire once.
  void Trigger(WatchKind kind, std::string_view path, std::set<Epoch>& hearers);
  void Release(Epoch connection, const Target& target);

  std::map<Target, std::set<Epoch>, TargetOrder> watchers_;
  std::map<Epoch, Holdings> holdings_;
  std::size_t size_ = 0;
  std::size_t bytes_ = 0;  // Of all holdings.
};

}  // namespace coordinator
