#pragma once

#include "reach/target.h"
#include "runtime/subject.h"

namespace hotprobe::reach {

struct DumpRequest {
  static constexpr std::string_view kName = "dump";
  // A runtime that cannot read its stacks at one moment is sampled, and gives chunks and then its waits.
  using Answer = std::variant<runtime::DescribedDump, profile::Recording, profile::Waits>;

  int64_t duration_ns = 0;
  runtime::DumpOptions stacks;
  std::vector<std::string> own;
};

Result<> serve(const Target& target, const DumpRequest& request, const Listener<DumpRequest>& answer);

}  // namespace hotprobe::reach
