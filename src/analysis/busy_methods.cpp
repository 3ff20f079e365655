#include "analysis/busy_methods.h"

#include <algorithm>

#include "profile/idle.h"

namespace hotprobe::analysis {

BusyMethods without_idle(std::vector<HotMethod> methods, Tally total) {
  const auto found = std::ranges::find_if(methods, [](const HotMethod& method) {
    return method.frame.function == profile::kIdleName && method.frame.class_name.empty() &&
           method.self == method.total;
  });
  if (found == methods.end()) return {std::move(methods), total};
  const Tally idle = found->self;
  methods.erase(found);
  return {std::move(methods), {total.weight - idle.weight, total.samples - idle.samples}, idle};
}

}  // namespace hotprobe::analysis
