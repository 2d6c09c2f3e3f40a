#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <initializer_list>
#include <utility>
#include <vector>

#include "base/check.h"

namespace synod {

// What we use of C++23's std::flat_map, for the maps of a few entries that every group has, and
// for those of the peers, which each round walks. They take a third of the memory of a std::map,
// and lie in one piece. Adding and erasing invalidate references. No caller may change a key.
template <typename Key, typename Mapped>
class FlatMap {
 public:
  using value_type = std::pair<Key, Mapped>;

  FlatMap() = default;
  FlatMap(std::initializer_list<value_type> entries) {
    for (const auto& [key, mapped] : entries) (*this)[key] = mapped;
  }

  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }

  auto find(const Key& key) { return begin() + IndexOf(key); }
  auto find(const Key& key) const { return begin() + IndexOf(key); }
  bool contains(const Key& key) const { return find(key) != end(); }

  const Mapped& at(const Key& key) const {
    const auto found = find(key);
    SYNOD_CHECK(found != end());
    return found->second;
  }
  Mapped& at(const Key& key) { return const_cast<Mapped&>(std::as_const(*this).at(key)); }

  Mapped& operator[](const Key& key) { return try_emplace(key).first->second; }

  auto try_emplace(const Key& key, auto&&... arguments) {
    const auto place = std::ranges::lower_bound(entries_, key, {}, &value_type::first);
    if (place != end() && place->first == key) return std::pair(place, false);
    return std::pair(
        entries_.emplace(place, key, Mapped(std::forward<decltype(arguments)>(arguments)...)),
        true);
  }

  std::size_t erase(const Key& key) {
    return std::erase_if(entries_, [&](const value_type& entry) { return entry.first == key; });
  }
  void EraseIf(const auto& unwanted) { std::erase_if(entries_, unwanted); }
  void clear() { entries_.clear(); }

  friend bool operator==(const FlatMap&, const FlatMap&) = default;
  friend auto operator<=>(const FlatMap&, const FlatMap&) = default;

 private:
  std::ptrdiff_t IndexOf(const Key& key) const {
    const auto place = std::ranges::lower_bound(entries_, key, {}, &value_type::first);
    return (place != end() && place->first == key ? place : end()) - begin();
  }

  std::vector<value_type> entries_;  // Sorted by key.
};

}  // namespace synod
