// The arguments of a request: the parameters of a GET, or the body of a change.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "http.h"
#include "json.h"

namespace synod::admin {

// A getter returns nothing for a field that is absent or bad. Check tells which, so call it after
// the getters and before acting.
class Fields {
 public:
  explicit Fields(const Request& request);

  std::optional<std::uint64_t> Number(
      std::string_view name, std::uint64_t min = 0,
      std::uint64_t max = std::numeric_limits<std::uint64_t>::max());
  std::optional<bool> Boolean(std::string_view name);
  std::optional<std::string> Text(std::string_view name);

  // The index of the field's value, in any letter case.
  std::optional<std::size_t> Choice(std::string_view name,
                                    std::span<const std::string_view> choices);

  void Require(std::string_view name);

  // The first fault. A field that no getter has asked for is one.
  Status Check() const;

 private:
  void ParseBody(const std::string& body);
  const Json* Find(std::string_view name);
  std::nullopt_t Reject(std::string_view name, std::string_view wanted);
  void Fail(std::string why);

  std::string_view noun_;
  Json values_ = Json::object();
  std::vector<std::string> known_;
  Status fault_;
};

}  // namespace synod::admin
