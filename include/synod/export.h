// Marks what a shared library of Synod exports. Everything else in it is hidden.
#pragma once

#define SYNOD_EXPORT __attribute__((visibility("default")))
