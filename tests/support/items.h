// What a digest lists, in memory.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "synod/digest.h"

namespace synod::test {

class Items final : public DigestWriter {
 public:
  explicit Items(Digest digest) { written = digest.WriteTo(*this); }

  Status Add(std::string_view key, std::string_view value) override {
    items.emplace(key, value);
    return Status::Ok();
  }

  std::multimap<std::string, std::string> items;
  Status written;
};

}  // namespace synod::test
