#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "group/env/services.h"
#include "instance/context.h"

namespace synod {

// Removes a checkpoint's directory in the background, after the disk work posted so far. It tries
// until that works, or until `called_off` is set because the name is in use again. The removal may
// outlive the group. Any thread.
void RemoveLater(const Services& services, const ProtocolSettings& settings, std::string directory,
                 std::shared_ptr<const std::atomic<bool>> called_off = nullptr);

}  // namespace synod
