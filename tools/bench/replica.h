#pragma once

#include "synod/options.h"

namespace bench {

// Runs a node, and answers each request on standard input with a line on standard output:
//   {"do": "list_led"}             the groups that it leads
//   {"do": "load", "load": Load}   the Tally
//   {"do": "list_executed"}        its Ledgers, once it has caught up
void RunReplica(synod::Options options);

}  // namespace bench
