#include "dotnet/providers/vocabulary.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "dotnet/providers/mono_requests.h"

namespace hotprobe::dotnet::providers {
namespace {

constexpr auto kKeywordBits = std::to_array<std::pair<std::string_view, int>>({
    {"gc", 0},
    {"gchandle", 1},
    {"assemblyloader", 2},
    {"fusion", 2},
    {"binder", 2},
    {"loader", 3},
    {"jit", 4},
    {"ngen", 5},
    {"startenumeration", 6},
    {"endenumeration", 7},
    {"security", 10},
    {"appdomainresourcemanagement", 11},
    {"jittracing", 12},
    {"interop", 13},
    {"contention", 14},
    {"exception", 15},
    {"threading", 16},
    {"jittedmethodiltonativemap", 17},
    {"overrideandsuppressngenevents", 18},
    {"type", 19},
    {"gcheapdump", 20},
    {"gcsampledobjectallocationhigh", 21},
    {"gcheapsurvivalandmovement", 22},
    {"gcheapcollect", 23},
    {"managedheapcollect", 23},
    {"gcheapandtypenames", 24},
    {"gcsampledobjectallocationlow", 25},
    {"perftrack", 29},
    {"stack", 30},
    {"threadtransfer", 31},
    {"debugger", 32},
    {"monitoring", 33},
    {"codesymbols", 34},
    {"eventsource", 35},
    {"compilation", 36},
    {"compilationdiagnostic", 37},
    {"methoddiagnostic", 38},
    {"typediagnostic", 39},
    {"jitinstrumentationdata", 40},
    {"profiler", 41},
    {"waithandle", 42},
    {"allocationsampling", 43},
});

constexpr std::array<std::string_view, 6> kLevels{"logalways", "critical",      "error",
                                                  "warning",   "informational", "verbose"};

// Commands of SqlClient and Entity Framework as activities. Connection strings can hold passwords, and are
// left out.
std::string database_arguments() {
  std::string fields = "Command;ConnectionId;Operation;IsAsync";
  for (const char* field : {"CommandText", "CommandType", "CommandTimeout", "Connection.Database",
                            "Connection.DataSource", "Connection.ServerVersion"}) {
    fields += fmt::format(";Command.{}", field);
  }
  std::string specs;
  for (const char* vendor : {"System", "Microsoft"}) {
    specs += fmt::format("{1}Before@Activity1Start:-{0}\n{1}After@Activity1Stop:\n", fields,
                         fmt::format("SqlClientDiagnosticListener/{}.Data.SqlClient.WriteCommand", vendor));
  }
  return fmt::format(
      "FilterAndPayloadSpecs=\"{1}{2}Executing@Activity2Start:-{0}\n{2}Executed@Activity2Stop:\"", fields,
      specs, "Microsoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database.Command.Command");
}

}  // namespace

Result<uint64_t> clr_keyword_named(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  std::string known;
  for (const auto& [keyword, bit] : kKeywordBits) {
    if (keyword == wanted) return uint64_t{1} << bit;
    known.append(known.empty() ? "" : ", ") += keyword;
  }
  return fail_usage("'{}' is not a keyword of the runtime; join any of these with +, as in gc+jit: {}", name,
                    known);
}

Result<uint32_t> level_named(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  if (const auto number = parse_number<uint32_t>(wanted)) return *number;
  if (const auto found = std::ranges::find(kLevels, wanted == "info" ? "informational" : wanted);
      found != kLevels.end()) {
    return static_cast<uint32_t>(found - kLevels.begin());
  }
  return fail_usage(
      "'{}' is not a level; give 0 to 5, or logalways, critical, error, warning, informational or verbose",
      name);
}

Result<std::vector<ipc::Provider>> profile_named(std::string_view name) {
  using List = std::vector<ipc::Provider>;
  const std::string wanted = to_lower(trim(name));
  const std::string clr(kClrProvider);
  const ipc::Provider sampler{.name = "Microsoft-DotNETCore-SampleProfiler"};
  if (wanted == "dotnet-common") return List{{clr, 0x100003801D, 4}};
  if (wanted == "dotnet-sampled-thread-time") return List{sampler};
  if (wanted == "cpu-sampling") return List{sampler, {clr, 0x14C14FCCBD, 4}};  // as before dotnet-trace 10
  if (wanted == "gc-verbose") return List{{clr, 0x8003, 5}};
  if (wanted == "gc-collect") return List{{clr, 0x1, 4}, {clr + "Private", 0x1, 4}};
  if (wanted == "database") {
    // The first sends nothing itself: it makes the others' events carry the ids that pair starts and stops.
    return List{{"System.Threading.Tasks.TplEventSource", 0x80, 4},
                {"Microsoft-Diagnostics-DiagnosticSource", 0x2, 5, database_arguments()},
                {"Npgsql.Sql", 0, 4}};
  }
  if (const mono::Profile* profile = mono::find_profile(wanted)) return providers_of(*profile);
  std::string for_mono;
  for (const mono::Profile& profile : mono::profiles())
    for_mono.append(for_mono.empty() ? "" : ", ") += profile.name;
  return fail_usage(
      "'{}' is not a profile; give dotnet-common, dotnet-sampled-thread-time, cpu-sampling, gc-verbose, "
      "gc-collect or database; or for MonoVM {}",
      name, for_mono);
}

}  // namespace hotprobe::dotnet::providers
