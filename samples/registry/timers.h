// The three keys of an instance's metadata that time its heartbeats.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "registry/shard.h"
#include "synod/internal/parse_number.h"

namespace registry {

struct Timer {
  // What holds for an instance, in ms. Its metadata record, if any, goes before its registration.
  std::int64_t Of(const Json& instance, const Row* overlay) const {
    const std::int64_t registered = instance.at(field);
    if (overlay == nullptr || !overlay->record->contains("metadata")) return registered;
    const std::string text = overlay->record->at("metadata").value(key, "");
    return synod::ParseNumber<std::int64_t>(text).value_or(registered);
  }

  const char* key;    // In metadata.
  const char* field;  // In an instance's record.
  std::int64_t default_ms;
};

constexpr Timer kBeatInterval{"preserved.heart.beat.interval", "instanceHeartBeatInterval", 5000};
constexpr Timer kBeatTimeout{"preserved.heart.beat.timeout", "instanceHeartBeatTimeOut", 15'000};
constexpr Timer kDeleteTimeout{"preserved.ip.delete.timeout", "ipDeleteTimeout", 30'000};
inline constexpr std::array kTimers{kBeatInterval, kBeatTimeout, kDeleteTimeout};

}  // namespace registry
