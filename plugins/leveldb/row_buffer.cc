#include "row_buffer.h"

#include <utility>

namespace synod::ldb {

void RowBuffer::Stage(std::string key, std::optional<std::string> value) {
  staged_.insert_or_assign(std::move(key), std::move(value));
}

void RowBuffer::SetSavepoint() {
  for (auto& [key, value] : staged_) saved_.insert_or_assign(key, std::move(value));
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
      kept_bytes_ += sizeof(Change) + entry->first.size();
    } else {
      if (entry->second) kept_bytes_ -= entry->second->size();
      entry->second = std::move(change.mapped());
    }
    if (entry->second) kept_bytes_ += entry->second->size();
  }
}

const RowBuffer::Change* RowBuffer::Find(const std::string& key) const {
  for (const Changes* changes : {&staged_, &saved_, &kept_}) {
    if (const auto found = changes->find(key); found != changes->end()) return &*found;
  }
  return nullptr;
}

const RowBuffer::Change* RowBuffer::LowerBound(const std::string& key) const {
  const Change* first = nullptr;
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
