// The list of compiled code that a runtime writes under DOTNET_PerfMapEnabled: a line "ADDRESS SIZE NAME" for
// each piece, with both numbers in hexadecimal.
#pragma once

#include "dotnet/events/code_table.h"

namespace hotprobe::dotnet::events {

struct MethodSymbol {
  std::string_view assembly;
  std::string_view type;
  std::string_view method;

  // From "instance void [Shop] Shop.Orders::Total(int32)[OptimizedTier1]".
  static std::optional<MethodSymbol> parse(std::string_view symbol);
};

class PerfMap {
 public:
  explicit PerfMap(size_t byte_limit = CodeTable::kDefaultByteLimit) : byte_limit_(byte_limit) {}

  // The next bytes of the file, which may end within a line. The file tells nothing of unloading, so new code
  // replaces whatever it overlaps.
  void add(std::string_view bytes);

  // Valid until add().
  const Code* find(uint64_t address) const;
  bool overflowed() const { return overflowed_; }

 private:
  void add_line(std::string_view line);

  std::map<uint64_t, Code> code_;  // by start
  std::string line_;
  uint64_t last_serial_ = 0;
  size_t byte_limit_;
  size_t bytes_ = 0;
  bool overflowed_ = false;
};

}  // namespace hotprobe::dotnet::events
