#pragma once

#include "analysis/hot_methods.h"

namespace hotprobe::analysis {

// The methods of an event without the time that a pool's workers waited for a request. That time follows the
// size of the pool, and would dilute every share.
struct BusyMethods {
  std::vector<HotMethod> methods;
  Tally total;
  Tally idle;
};

BusyMethods without_idle(std::vector<HotMethod> methods, Tally total);

}  // namespace hotprobe::analysis
