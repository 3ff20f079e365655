#include "runtime/driver.h"

namespace hotprobe::runtime {

std::string names_of(Drivers drivers) {
  std::string names;
  for (const Driver* driver : drivers)
    names.append(names.empty() ? "" : driver == drivers.back() ? " or " : ", ") += driver->name;
  return names;
}

}  // namespace hotprobe::runtime
