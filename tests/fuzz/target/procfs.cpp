#include "target/procfs.h"

#include "target/cgroup_folders.h"
#include "target/container.h"
#include "target/identity.h"
#include "target/scheduling.h"
#include "target/security_module.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  target::parse_maps(input);
  target::parse_smaps(input);
  target::parse_core_ticks(input);
  target::parse_stat(input);
  target::parse_schedstat(input);
  target::parse_position(input);
  target::parse_mountinfo(input);
  target::container_from_cgroups(target::parse_cgroups(input)).matches(input);
  target::place_below(input.substr(0, size / 2), input.substr(size / 2));
  target::blame_label(input, "");
  target::id_inside(input, 1000);
  return 0;
}
