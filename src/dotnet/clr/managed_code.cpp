#include "dotnet/clr/managed_code.h"

#include "base/text.h"

namespace hotprobe::dotnet::clr {

bool ManagedCode::owns(const target::Mapping& mapping) const {
  return mapping.path.starts_with("/memfd:doublemapper") || mapping.path.ends_with(".dll");
}

std::optional<profile::Frame> ManagedCode::unnamed_frame(const target::Mapping& mapping,
                                                         unwind::JitSite::Kind kind) const {
  const std::string file(base_name(mapping.path));
  if (!file.ends_with(".dll")) return std::nullopt;
  const std::string assembly = file.substr(0, file.size() - 4);
  if (kind != unwind::JitSite::Kind::not_a_method)
    return profile::Frame{.function = "[" + file + "]", .module = assembly};
  return profile::Frame{
      .function = "[ReadyToRun stub]", .module = assembly, .kind = profile::FrameKind::stub};
}

}  // namespace hotprobe::dotnet::clr
