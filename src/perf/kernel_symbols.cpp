#include "perf/kernel_symbols.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::perf {
namespace {

// The list has no sizes. Further than this from a name, an address is in code that is not listed.
constexpr uint64_t kLongestFunction = 256 << 10;

}  // namespace

KernelSymbols KernelSymbols::load() {
  return parse(read_file("/proc/kallsyms", 128 << 20).value_or(""));
}

KernelSymbols KernelSymbols::parse(std::string_view kallsyms) {
  KernelSymbols table;
  while (!kallsyms.empty()) {
    std::string_view line = take_until(kallsyms, '\n');
    const uint64_t address = parse_number<uint64_t>(take_word(line), 16).value_or(0);
    const std::string_view type = take_word(line);
    line = trim(line);
    const bool is_code = type == "t" || type == "T" || type == "w" || type == "W";
    // __pfx_ marks the padding before a function.
    if (address == 0 || !is_code || line.empty() || line.starts_with("__pfx_")) continue;
    table.symbols_.push_back({address, table.names_.size()});
    table.names_.append(line).push_back('\0');
  }
  std::ranges::stable_sort(table.symbols_, {}, &Symbol::address);
  return table;
}

profile::Frame KernelSymbols::frame_at(uint64_t address) const {
  profile::Frame frame{.function = "[kernel]", .module = "kernel", .kind = profile::FrameKind::kernel};
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  if (after == symbols_.begin() || address - after[-1].address > kLongestFunction) return frame;
  std::string_view line = names_.c_str() + after[-1].name;
  if (const std::string_view name = take_word(line); !name.empty()) frame.function = valid_utf8(name);
  if (const std::string_view module = take_word(line); module.size() > 2)
    frame.module = valid_utf8(module.substr(1, module.size() - 2));
  return frame;
}

}  // namespace hotprobe::perf
