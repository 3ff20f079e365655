#include "unwind/native_module.h"

#include <cxxabi.h>

#include <algorithm>
#include <memory>

#include "arch/instructions.h"

namespace hotprobe::unwind {
namespace {

using target::ElfSymbol;

constexpr size_t kMaxResolvers = 512;
constexpr size_t kMaxResolverBytes = 512;

// Each back reference ("S_", "S3_", "T0_") can double what a name expands to.
bool expands_safely(std::string_view symbol) {
  size_t references = 0;
  for (size_t at = 0; (at = symbol.find_first_of("ST", at)) != std::string_view::npos; ++at) {
    const size_t end = symbol.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at + 1);
    if (end != std::string_view::npos && end - at <= 3 && symbol[end] == '_') ++references;
  }
  return symbol.size() <= 512 && references <= 14;
}

std::string_view without_parameters(std::string_view name) {
  const size_t close = name.rfind(')');
  int depth = 0;
  for (size_t at = close; at != std::string_view::npos && at > 0; --at) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

}  // namespace

std::string readable_symbol(std::string_view symbol) {
  std::string mangled(symbol.substr(0, symbol.find('@', 1)));
  if (!mangled.starts_with("_Z") || !expands_safely(mangled)) return mangled;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? std::string(without_parameters(text.get()).substr(0, 1024)) : mangled;
}

NativeModule::NativeModule(std::string name, target::ElfFile elf,
                           const std::optional<target::ElfFile>& debug_file)
    : name_(std::move(name)), elf_(std::move(elf)) {
  if (auto section = elf_.section(".eh_frame"))
    eh_frame_ = EhFrame(std::move(section->bytes), section->address);
  if (debug_file) functions_ = debug_file->symbols(SHT_SYMTAB);
  if (functions_.symbols.empty()) functions_ = elf_.symbols(SHT_SYMTAB);
  if (functions_.symbols.empty()) {
    functions_ = elf_.symbols(SHT_DYNSYM);
    name_ifunc_variants();
  }
  std::erase_if(functions_.symbols, [&](const ElfSymbol& symbol) {
    return symbol.type != STT_FUNC || functions_.name_of(symbol).empty();
  });
  // Of several names for one function, the last counts: make that the plainest, "write" and not "__write".
  std::ranges::sort(functions_.symbols, {}, [&](const ElfSymbol& symbol) {
    const std::string_view text = functions_.name_of(symbol);
    return std::tuple(symbol.address, !text.starts_with('_'), -static_cast<int>(text.size()));
  });
}

// A stripped libc exports for memmove and its like only the resolver that picks a variant for the CPU. The
// variants, where the time goes, are the functions whose addresses the resolver loads.
void NativeModule::name_ifunc_variants() {
  std::vector<ElfSymbol> variants;
  size_t resolvers = 0;
  for (const ElfSymbol& resolver : functions_.symbols) {
    if (resolver.type != STT_GNU_IFUNC || ++resolvers > kMaxResolvers) continue;
    const std::string code =
        elf_.read_at_address(resolver.address, std::min(resolver.size, kMaxResolverBytes));
    for (const uint64_t variant : arch::loaded_addresses(code, resolver.address)) {
      if (eh_frame_.function_start(variant) == variant)
        variants.push_back({variant, 0, resolver.name, STT_FUNC});
    }
  }
  functions_.symbols.insert(functions_.symbols.end(), variants.begin(), variants.end());
}

profile::Frame NativeModule::frame_at(uint64_t address) const {
  const auto start = eh_frame_.function_start(address);
  const auto after = std::ranges::upper_bound(functions_.symbols, address, {}, &ElfSymbol::address);
  if (after != functions_.symbols.begin()) {
    const ElfSymbol& symbol = after[-1];
    if (address - symbol.address < symbol.size || symbol.address == start) {
      const std::string_view raw = functions_.name_of(symbol);
      return {.function = readable_symbol(raw),
              .module = name_,
              .kind = profile::FrameKind::native,
              .raw_name = std::string(raw)};
    }
  }
  return {.function = start ? fmt::format("{}+{:#x}", name_, *start) : fmt::format("[{}]", name_),
          .module = name_,
          .kind = profile::FrameKind::stripped};
}

}  // namespace hotprobe::unwind
