#include "dotnet/clr/managed_code.h"

#include "base/text.h"

namespace hotprobe::dotnet::clr {

bool is_managed(const profile::Frame& frame) {
  using enum profile::FrameKind;
  return frame.kind == managed || frame.kind == dynamic || frame.kind == unknown;
}

sampling::WallStacks managed_wall_stacks(profile::RecordingBuilder& builder, std::string aot_program) {
  return {builder, [program = std::move(aot_program)](const profile::Frame& frame) {
            if (frame.kind == profile::FrameKind::synthetic) return frame.function != kSpinWaitName;
            return is_managed(frame) || (!program.empty() && frame.module == program);
          }};
}

unwind::JitSite site_in(const CodeMap& map, const Code& code, uint64_t address,
                        profile::RecordingBuilder& builder) {
  // A stub has no prologue to go by, and the unwinder knows how to leave one.
  if (code.kind == CodeKind::stub) return {.kind = unwind::JitSite::Kind::not_a_method};
  return {.kind = unwind::JitSite::Kind::method,
          .frame = map.frame_at(code, address, builder),
          .method_start = code.begins_at_start ? code.start : 0,
          .prologue = code.first_bytes ? arch::decode_prologue(*code.first_bytes) : arch::Prologue()};
}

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
