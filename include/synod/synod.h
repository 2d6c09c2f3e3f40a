// Everything a program needs to embed Synod.
//
// Later releases add fields at the end of structs, values to enums, overloads, and virtual methods
// that have defaults. So give a switch a default case, and do not unpack a struct with a structured
// binding, take a method's address, declare these types yourself, or use synod::internal or the
// headers under synod/internal.
#pragma once

#include "synod/cluster.h"
#include "synod/digest.h"
#include "synod/events.h"
#include "synod/extension.h"
#include "synod/logger.h"
#include "synod/members.h"
#include "synod/metrics.h"
#include "synod/node_status.h"
#include "synod/options.h"
#include "synod/pnode.h"
#include "synod/snapshot.h"
#include "synod/state_machine.h"
#include "synod/status.h"
#include "synod/types.h"
