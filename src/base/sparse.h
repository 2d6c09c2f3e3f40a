#pragma once

#include <memory>

namespace synod {

// A field that most groups never use. Until it is edited it takes one pointer, and reads as T().
template <typename T>
class Sparse {
 public:
  const T& operator*() const {
    if (value_) return *value_;
    static const T* const unedited = new T();  // Never freed: threads may outlive main.
    return *unedited;
  }
  const T* operator->() const { return &**this; }

  T& Edit() {
    if (!value_) value_ = std::make_unique<T>();
    return *value_;
  }

  bool edited() const { return value_ != nullptr; }  // Since the last Reset.
  void Reset() { value_.reset(); }

 private:
  std::unique_ptr<T> value_;
};

}  // namespace synod
