// The nodes of the tree, in a form that can be frozen without copying them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/acl.h"
#include "coordinator/wire.h"

namespace coordinator {

// Whether a node goes away once it is idle. The numbers are stored.
enum class Lifetime : std::uint8_t { kUnlimited = 0, kContainer = 1, kTtl = 2 };

// Cheap to copy. The counters wrap around, like ZooKeeper's.
struct Node {
  std::shared_ptr<const std::string> data{};  // May be null.
  std::shared_ptr<const Acl> acl{};
  Zxid czxid = 0;
  Zxid mzxid = 0;
  Zxid pzxid = 0;
  std::int64_t ctime = 0;
  std::int64_t mtime = 0;
  SessionId owner = 0;  // Zero unless it is ephemeral.
  std::uint32_t version = 0;
  std::uint32_t aversion = 0;
  std::uint32_t creates = 0;  // Of children, ever. It numbers the sequential ones.
  std::uint32_t children = 0;

  Lifetime lifetime = Lifetime::kUnlimited;
  std::int64_t ttl_ms = 0;      // Of a container, its grace period.
  std::int64_t vacated_ms = 0;  // When a container last lost a child. Zero if it never has.

  // When it is to be removed, unless it changes before.
  std::optional<std::int64_t> Deadline() const;
};

void WriteStat(Writer& out, const Node& node);

// Sorted by parent and then by name, so a node's children are neighbours. The entries are held in
// small pages. A frozen view shares them, and the first change to a page after that copies it.
//
// Paths must be valid. Any change invalidates the pointers that were handed out.
class NodeTable {
 public:
  struct Entry {
    std::string key;  // The path with a zero byte for its last slash. Empty for the root.
    Node node;

    std::string Path() const;
  };
  using Page = std::vector<Entry>;
  using Frozen = std::vector<std::shared_ptr<const Page>>;

  NodeTable();

  std::size_t size() const { return size_; }
  const Node* Find(std::string_view path) const;
  std::vector<std::string_view> ChildrenOf(std::string_view path) const;

  // It takes time for each page of them, but none for their entries.
  std::size_t CountDescendants(std::string_view path) const;

  void Put(std::string_view path, Node node);
  void Erase(std::string_view path);  // It must be there.

  // Another thread may read the result while the table changes.
  Frozen Freeze();

 private:
  struct Slot {
    std::shared_ptr<Page> page;
    bool shared = false;

    Page& Edit();
  };

  std::size_t CountKeys(const std::string& least, const std::string& beyond) const;

  // By the least key that each may hold. The first has the empty key, and is never removed.
  std::map<std::string, Slot, std::less<>> slots_;
  std::size_t size_ = 0;
};

}  // namespace coordinator
