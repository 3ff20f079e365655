#include "dotnet/events/perf_map.h"

#include "base/text.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
constexpr size_t kLongestLine = 16 << 10;
constexpr size_t kMapEntryOverhead = 256;  // the node, the module and the allocator

std::optional<uint64_t> take_hex(std::string_view& line) {
  std::string_view digits = take_until(line, ' ');
  if (digits.starts_with("0x")) digits.remove_prefix(2);
  return parse_number<uint64_t>(digits, 16);
}

size_t map_entry_bytes(const Code& code) {
  return kMapEntryOverhead + sizeof code + code.type_name.size() + code.method_name.size() +
         (code.module ? code.module->path.size() : 0);
}

}  // namespace

std::optional<MethodSymbol> MethodSymbol::parse(std::string_view symbol) {
  const size_t separator = symbol.find("::");
  const size_t close = symbol.substr(0, separator).rfind("] ");
  const size_t open = symbol.substr(0, close).rfind(" [");
  if (separator == kNotFound || close == kNotFound || open == kNotFound) return std::nullopt;
  std::string_view method = symbol.substr(separator + 2);
  return MethodSymbol{.assembly = symbol.substr(open + 2, close - open - 2),
                      .type = symbol.substr(close + 2, separator - close - 2),
                      .method = take_until(method, '(')};
}

void PerfMap::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const bool is_whole = bytes.contains('\n');
    line_ += take_until(bytes, '\n').substr(0, kLongestLine - line_.size());
    if (!is_whole) return;
    add_line(trim(line_));
    line_.clear();
  }
}

void PerfMap::add_line(std::string_view line) {
  const auto start = take_hex(line);
  const auto size = take_hex(line);
  if (!start || !size || *size == 0 || *size > UINT32_MAX || *start + *size < *start) return;

  auto old = code_.upper_bound(*start);
  if (find(*start) != nullptr) --old;
  for (; old != code_.end() && old->first < *start + *size; old = code_.erase(old))
    bytes_ -= map_entry_bytes(old->second);

  Code code{.start = *start, .size = static_cast<uint32_t>(*size), .serial = ++last_serial_};
  if (const auto symbol = MethodSymbol::parse(line)) {
    code.kind = symbol->type == "dynamicClass" ? CodeKind::dynamic : CodeKind::method;
    code.type_name = symbol->type;
    code.method_name = symbol->method;
    code.module = std::make_shared<ManagedModule>(ManagedModule{std::string(symbol->assembly)});
  } else {
    code.kind = CodeKind::stub;
    code.method_name = line;
  }
  const bool fits = map_entry_bytes(code) <= byte_limit_ - bytes_;
  overflowed_ = overflowed_ || !fits;
  if (!fits) return;
  bytes_ += map_entry_bytes(code);
  code_.emplace(*start, std::move(code));
}

const Code* PerfMap::find(uint64_t address) const {
  const auto after = code_.upper_bound(address);
  const Code* code = after == code_.begin() ? nullptr : &std::prev(after)->second;
  return code != nullptr && address - code->start < code->size ? code : nullptr;
}

}  // namespace hotprobe::dotnet::events
