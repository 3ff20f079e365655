#include "dotnet/code/perf_map.h"

#include "base/text.h"

namespace hotprobe::dotnet {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
constexpr size_t kLongestLine = 16 << 10;
constexpr size_t kLongestAssemblyName = 255;

std::optional<uint64_t> take_hex(std::string_view& line) {
  std::string_view digits = take_until(line, ' ');
  if (digits.starts_with("0x")) digits.remove_prefix(2);
  return parse_number<uint64_t>(digits, 16);
}

std::optional<Code> parse_line(std::string_view line) {
  const auto start = take_hex(line);
  const auto size = take_hex(line);
  if (!start || !size || *size == 0 || *size > UINT32_MAX) return std::nullopt;
  Code code{.start = *start, .size = static_cast<uint32_t>(*size)};
  if (const auto symbol = MethodSymbol::parse(line)) {
    code.kind = symbol->type == "dynamicClass" ? CodeKind::dynamic : CodeKind::method;
    code.type_name = symbol->type;
    code.method_name = symbol->method;
    code.assembly = symbol->assembly.substr(0, kLongestAssemblyName);
  } else {
    code.kind = CodeKind::stub;
    code.method_name = line;
  }
  return code;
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

void PerfMapReader::add(std::string_view bytes, CodeMap& map) {
  while (!bytes.empty()) {
    const bool is_whole = bytes.contains('\n');
    line_ += take_until(bytes, '\n').substr(0, kLongestLine - line_.size());
    if (!is_whole) return;
    if (auto code = parse_line(trim(line_))) map.replace(std::move(*code));
    line_.clear();
  }
}

}  // namespace hotprobe::dotnet
