#include "dotnet/live/perf_stacks.h"

#include "arch/instructions.h"
#include "arch/kernel_registers.h"
#include "base/text.h"
#include "dotnet/names/aot_symbol.h"

namespace hotprobe::dotnet::live {
namespace {

constexpr size_t kMaxKernelAddresses = 50'000;

}  // namespace

PerfStacks::PerfStacks(const target::Process& process, const dotnet::runtime::Runtime& runtime,
                       PerfCode& code, profile::RecordingBuilder& builder)
    : builder_(builder), code_(code), walker_(process, builder, code), locks_natively_(runtime.major < 10) {
  if (runtime.deployment != dotnet::runtime::Deployment::native_aot) return;
  const std::string path = process.read_link("exe").value_or(process.name());
  aot_program_ = base_name(path.substr(0, path.rfind(" (deleted)")));
  const auto is_stripped = [&] {
    auto file = process.open_executable();
    const auto elf = file ? target::ElfFile::from_file(std::move(*file)) : Failure(file.error());
    const auto root = process.root();
    return elf && !elf->has_section(".symtab") && root && !root->open_file(path + ".dbg");
  };
  if (is_stripped()) {
    builder.add_note(
        fmt::format("{0} is stripped, so its functions may be named only by offset. Fix: put the "
                    "{0}.dbg of the same build beside it, or publish with -p:StripSymbols=false",
                    aot_program_));
  }
}

unwind::Walk PerfStacks::walk(const perf::Record& sample, int64_t time_ns) {
  // A thread on its way out has given up its memory.
  if (sample.registers.empty()) return {{builder_.marker_frame("[thread exit]")}};
  arch::Snapshot snapshot{.time_ns = time_ns, .registers = arch::from_perf_registers(sample.registers)};
  snapshot.stack.add(snapshot.registers.sp(), sample.user_stack);
  const uint64_t code_start = snapshot.registers.ip() - arch::kBytesBeforeIp;
  const unwind::JitSite::Kind kind = code_.find(snapshot.registers.ip(), time_ns).kind;
  const bool in_method =
      kind == unwind::JitSite::Kind::method ||
      (kind == unwind::JitSite::Kind::unknown && code_.outline(snapshot.registers.ip()).method_start != 0);
  const std::string instructions = in_method ? code_.read_code(code_start) : "";
  snapshot.code.add(code_start, instructions);
  return walker_.walk(snapshot).value();  // PerfCode never answers "pending"
}

unwind::Walk PerfStacks::stack_of_blocked(const target::Position& position, std::string_view stack,
                                          int64_t time_ns) {
  arch::Snapshot snapshot{.time_ns = time_ns};
  snapshot.registers.set(arch::Registers::kSp, position.sp);
  snapshot.registers.set(arch::Registers::kIp, position.ip);
  snapshot.stack.add(position.sp, stack);
  unwind::Walk walked = walker_.walk(snapshot).value();
  name_aot_frames(walked.frames);
  if (locks_natively_ && walked.managed_ip != 0 &&
      arch::ends_with_lock_call(
          code_.read_code(walked.managed_ip - arch::kLockCallBytes).substr(0, arch::kLockCallBytes)))
    walked.frames.push_back(builder_.marker_frame(profile::kLockWaitName));
  return walked;
}

void PerfStacks::name_aot_frames(std::vector<profile::FrameRef>& frames) {
  if (aot_program_.empty()) return;
  for (profile::FrameRef& frame : frames) frame = as_managed(frame);
}

unwind::Walk PerfStacks::stack_of(const perf::Record& sample, int64_t time_ns) {
  unwind::Walk walked = walk(sample, time_ns);
  std::vector<profile::FrameRef>& frames = walked.frames;
  name_aot_frames(frames);
  for (size_t depth = sample.kernel_stack.size(); depth-- > 0;) {
    const profile::FrameRef frame = kernel_frame(sample.kernel_stack[depth] - (depth > 0 ? 1 : 0));
    // Without names, one "[kernel]" says as much as ten.
    if (!kernel_symbols_->empty() || frame != frames.back()) frames.push_back(frame);
  }
  return walked;
}

profile::FrameRef PerfStacks::kernel_frame(uint64_t address) {
  if (!kernel_symbols_ && kernel_symbols_.emplace(perf::KernelSymbols::load()).empty()) {
    builder_.add_lasting_note(
        "kernel frames have no names, because /proc/kallsyms hides its addresses. Fix: give hotprobe "
        "CAP_SYSLOG, with kernel.kptr_restrict at most 1");
  }
  if (kernel_frames_.size() >= kMaxKernelAddresses) kernel_frames_.clear();
  const auto [entry, is_new] = kernel_frames_.try_emplace(address);
  if (is_new) entry->second = builder_.intern_frame(kernel_symbols_->frame_at(address));
  return entry->second;
}

profile::FrameRef PerfStacks::as_managed(const profile::FrameRef& key) {
  const auto [entry, is_new] = managed_frames_.try_emplace(key, key);
  if (!is_new) return entry->second;
  const profile::Frame& native = *key;
  if (native.kind != profile::FrameKind::native || native.module != aot_program_) return key;
  if (auto managed =
          dotnet::names::aot_frame(native.raw_name.empty() ? native.function : native.raw_name, aot_program_))
    entry->second = builder_.intern_frame(std::move(*managed));
  return entry->second;
}

}  // namespace hotprobe::dotnet::live
