#include "php/layout.h"

#include <array>

namespace hotprobe::php {

std::span<const Layout> known_layouts() {
  static constexpr std::array kLayouts{
      Layout{
#include "php/layouts/7.3.inc"
      },
      Layout{
#include "php/layouts/7.4.inc"
      },
      Layout{
#include "php/layouts/8.0.inc"
      },
      Layout{
#include "php/layouts/8.1.inc"
      },
      Layout{
#include "php/layouts/8.2.inc"
      },
      Layout{
#include "php/layouts/8.3.inc"
      },
      Layout{
#include "php/layouts/8.4.inc"
      },
      Layout{
#include "php/layouts/8.5.inc"
      },
  };
  return kLayouts;
}

}  // namespace hotprobe::php
