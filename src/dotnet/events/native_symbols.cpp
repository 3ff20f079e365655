#include "dotnet/events/native_symbols.h"

#include <fmt/core.h>

#include "base/text.h"
#include "dotnet/code/perf_map.h"
#include "dotnet/names/method_name.h"
#include "dotnet/nettrace/tables_v6.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr size_t kMaxBytes = 256 << 20;
constexpr size_t kEntryBytes = 192;

std::string read_name(ByteReader& reader) {
  return valid_utf8(reader.bytes(reader.read<uint16_t>()));
}

const auto* entry_at(const auto& ranges, uint64_t address) {
  const auto after = ranges.upper_bound(address);
  const auto* entry = after == ranges.begin() ? nullptr : &*std::prev(after);
  return entry != nullptr && address <= entry->second.last ? entry : nullptr;
}

}  // namespace

void NativeSymbols::add(const nettrace::Event& event) {
  if (event.type->provider != nettrace::kUniversalSystemProvider || bytes_ > kMaxBytes) return;
  bytes_ += kEntryBytes + event.payload.size();
  const std::string& kind = event.type->name;
  Process& process = processes_[event.process];
  ByteReader reader(event.payload);
  reader.uleb128();  // an id
  if (kind == "ProcessCreate" || kind == "ExistingProcess") process.name = read_name(reader);
  const bool is_symbol = kind == "ProcessSymbol";
  if (!is_symbol && kind != "ProcessMapping") return;
  if (is_symbol) reader.uleb128();  // its mapping
  const uint64_t start = reader.uleb128();
  Range range{.last = reader.uleb128()};
  if (!is_symbol) range.file_offset = reader.uleb128();
  range.name = read_name(reader);
  if (reader.ok()) (is_symbol ? process.symbols : process.mappings)[start] = std::move(range);
}

std::optional<profile::Frame> NativeSymbols::frame_at(uint32_t process, uint64_t address) const {
  const auto known = processes_.find(process);
  if (known == processes_.end()) return std::nullopt;
  const auto* symbol = entry_at(known->second.symbols, address);
  const auto* mapping = entry_at(known->second.mappings, address);
  const std::string module(mapping == nullptr ? "" : base_name(mapping->second.name));
  if (symbol != nullptr && !symbol->second.name.empty()) {
    if (const auto managed = MethodSymbol::parse(symbol->second.name))
      return names::method_frame(managed->type, managed->method, managed->assembly);
    const bool in_kernel = static_cast<int64_t>(address) < 0;
    return profile::Frame{.function = symbol->second.name,
                          .module = module,
                          .kind = in_kernel ? profile::FrameKind::kernel : profile::FrameKind::native};
  }
  if (module.empty()) return std::nullopt;
  return profile::Frame{
      .function = fmt::format("{}+{:#x}", module, address - mapping->first + mapping->second.file_offset),
      .module = module,
      .kind = profile::FrameKind::stripped};
}

std::string_view NativeSymbols::name_of(uint32_t process) const {
  const auto known = processes_.find(process);
  return known == processes_.end() ? std::string_view() : known->second.name;
}

}  // namespace hotprobe::dotnet::events
