// What ASP.NET Core, HttpClient and the database clients tell of their work, and how to ask them for it.
#pragma once

#include <optional>
#include <set>

#include "dotnet/ipc/tracing.h"
#include "dotnet/nettrace/trace.h"
#include "profile/recording.h"

namespace hotprobe::dotnet::requests {

// None of them makes the application start an Activity for a request or a call, or mark one as sampled: that
// would change the headers that it sends. A process has one filter for DiagnosticSource; without ours, there
// is no status, trace id or SQL.
std::vector<ipc::Provider> providers(bool with_filter);

struct Happening {
  enum class Kind : uint8_t { request_start, request_answer, request_stop, call_start, call_stop, query };
  Kind kind = Kind::query;
  int64_t time_ns = 0;
  nettrace::Guid activity{};  // of the request; for a call, of whatever it is made in
  std::string call;           // pairs the start and stop of a call
  std::string name;           // a request's path, a statement without literals, or "HTTP host/path"
  std::string method;
  std::string status;
  int64_t duration_ns = 0;  // of a query, which is told when it is over
  profile::Context context;
  std::set<std::string> parameters;  // of the route, in lower case
  std::vector<std::string> values;   // theirs
};

std::optional<Happening> read_happening(const nettrace::Event& event, int64_t time_ns);

// The runtime joins a list as "[key, value],[key, value]", and escapes nothing.
std::vector<std::pair<std::string, std::string>> split_pairs(std::string_view text);

}  // namespace hotprobe::dotnet::requests
