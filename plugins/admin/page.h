// The status page.
#pragma once

#include "http.h"

namespace synod::admin {

// One document, with a policy that lets it run its own script and style and nothing else.
Response StatusPage();

}  // namespace synod::admin
