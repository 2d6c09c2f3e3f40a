#pragma once

#include "synod/options.h"

namespace synod {

// InvalidArgument, naming the option, if one is out of range or contradicts another.
Status CheckOptions(const Options& options);

// For a node that was started with `options`.
Status CheckSettings(const Settings& settings, const Options& options);

}  // namespace synod
