// A runtime can be told to wait, before it runs any managed code, until tools have resumed it.
#pragma once

#include "target/process.h"

namespace hotprobe::dotnet::runtime {

struct SuspendingPort {
  std::string address;
  bool runtime_listens = false;
  bool operator==(const SuspendingPort&) const = default;
};

// Those that suspend, of a value of DOTNET_DiagnosticPorts: "ADDRESS[,TAG...][;...]".
std::vector<SuspendingPort> parse_suspending_ports(std::string_view value);

// Whether its runtime is past the point at which it would wait.
bool has_started(const target::Process& process);

enum class Resumes : uint8_t { nothing, default_port };

// Fails with the cause and the fix if it waits for a port that the caller will not resume. It sends the
// process nothing, and gives a tool that is just resuming it a second.
Result<> check_not_suspended(const target::Process& process, Resumes resumes = Resumes::nothing);

}  // namespace hotprobe::dotnet::runtime
