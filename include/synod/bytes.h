// Shared immutable bytes, in which transports and log storage get values without a copy.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "synod/export.h"

namespace synod {

// A view that keeps its buffer alive. Copies and slices share the buffer.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string text) {
    auto owner = std::make_shared<const std::string>(std::move(text));
    view_ = *owner;
    owner_ = std::move(owner);
  }

  // `view` must stay valid and unchanged while `owner` lives.
  Bytes(std::shared_ptr<const void> owner, std::string_view view)
      : owner_(std::move(owner)), view_(view) {}

  SYNOD_EXPORT static Bytes CopyOf(std::string_view bytes);

  std::string_view view() const { return view_; }
  std::size_t size() const { return view_.size(); }

  // `part` must lie within view().
  Bytes Slice(std::string_view part) const {
    Bytes slice = *this;
    slice.view_ = part;
    return slice;
  }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

}  // namespace synod
