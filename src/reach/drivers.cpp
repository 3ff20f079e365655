#include "reach/drivers.h"

#include <array>

#include "dotnet/live/driver.h"
#include "php/driver.h"

namespace hotprobe::reach {

runtime::Drivers all_drivers() {
  static constexpr std::array kDrivers{
      &dotnet::live::kDriver,
      &php::kDriver,
  };
  return kDrivers;
}

}  // namespace hotprobe::reach
