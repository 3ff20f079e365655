// The list of compiled code that a runtime writes under DOTNET_PerfMapEnabled: a line "ADDRESS SIZE NAME" for
// each piece, with both numbers in hexadecimal.
#pragma once

#include "dotnet/code/code_map.h"

namespace hotprobe::dotnet {

struct MethodSymbol {
  std::string_view assembly;
  std::string_view type;
  std::string_view method;

  // From "instance void [Shop] Shop.Orders::Total(int32)[OptimizedTier1]".
  static std::optional<MethodSymbol> parse(std::string_view symbol);
};

class PerfMapReader {
 public:
  // The next bytes of the file, which may end within a line. The file tells nothing of unloading, so new code
  // replaces whatever it overlaps.
  void add(std::string_view bytes, CodeMap& map);

 private:
  std::string line_;
};

}  // namespace hotprobe::dotnet
