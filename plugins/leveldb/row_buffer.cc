#include "row_buffer.h"

#include <utility>

namespace synod::ldb {

void RowBuffer::Stage(std::string key, std::optional<std::string> value, std::uint32_t version) {
  staged_.insert_or_assign(std::move(key), Change{std::move(value), version});
}

void RowBuffer::SetSavepoint() {
  for (auto& [key, change] : staged_) saved_.insert_or_assign(key, std::move(change));
  staged_.clear();
}

void RowBuffer::DropStaged() {
  staged_.clear();
  saved_.clear();
}

void RowBuffer::KeepStaged() {
  Keep(saved_);
  Keep(staged_);
}

// It allocates nothing, so no exception can leave half of a command behind.
void RowBuffer::Keep(Changes& changes) {
  while (!changes.empty()) {
    auto [entry, added, change] = kept_.insert(changes.extract(changes.begin()));
    if (added) {
      kept_bytes_ += sizeof(Entry) + entry->first.size();
    } else {
      if (entry->second.value) kept_bytes_ -= entry->second.value->size();
      entry->second = std::move(change.mapped());
    }
    if (entry->second.value) kept_bytes_ += entry->second.value->size();
  }
}

const RowBuffer::Entry* RowBuffer::Find(const std::string& key) const {
  for (const Changes* changes : {&staged_, &saved_, &kept_}) {
    if (const auto found = changes->find(key); found != changes->end()) return &*found;
  }
  return nullptr;
}

const RowBuffer::Entry* RowBuffer::LowerBound(const std::string& key) const {
  const Entry* first = nullptr;
  for (const Changes* changes : {&staged_, &saved_, &kept_}) {
    const auto found = changes->lower_bound(key);
    if (found != changes->end() && (first == nullptr || found->first < first->first)) {
      first = &*found;
    }
  }
  return first;
}

void RowBuffer::DropKept() {
  kept_.clear();
  kept_bytes_ = 0;
}

}  // namespace synod::ldb
