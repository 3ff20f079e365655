#include "support/diagnostic_events.h"

// Each line of the input is a value that an event carries.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  std::vector<std::pair<std::string, std::string>> arguments;
  for (const char* key : {"Tags", "Values", "Sql", "Ticks", "Status", "Trace", "Span", "Id"})
    arguments.emplace_back(key, take_until(input, '\n'));
  for (const char* source : {"Npgsql", "Microsoft.AspNetCore", "SqlClientDiagnosticListener"})
    testing::read_diagnostic(source, "Before", arguments);
  return 0;
}
