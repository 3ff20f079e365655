// Answers hotprobe's questions about code addresses, on the probe's thread.
#pragma once

#include <span>

#include "clr/runtime_api.h"

namespace hotprobe::probe::method_lookup {

// One Method record for each address, but for those inside the method just reported.
void find_methods(Runtime& runtime, std::span<const wire::Lookup> lookups);

// One IlMap record for each method start.
void map_il(Runtime& runtime, std::span<const wire::Lookup> starts);

// One CallCode record for each return address.
void read_calls(std::span<const wire::Lookup> return_addresses);

}  // namespace hotprobe::probe::method_lookup
