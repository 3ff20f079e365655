#include "dotnet/events/survey.h"

#include <algorithm>

#include "base/clock.h"
#include "base/secrets.h"
#include "base/text.h"
#include "dotnet/events/wanted.h"
#include "dotnet/nettrace/payload.h"
#include "dotnet/nettrace/tables_v6.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr std::string_view kProcessProvider = "Microsoft-DotNETCore-EventPipe";
constexpr uint32_t kRuntimeInformation = 187;
constexpr uint32_t kRundownMethod = 144;
constexpr uint16_t kMonoProduct = 4;

}  // namespace

bool may_be_cut(const nettrace::Event& event) {
  return event.stack.size() == kMaxRuntimeFrames &&
         event.type->provider != nettrace::kUniversalEventsProvider;
}

int64_t event_time_ns(const nettrace::TraceInfo& info, int64_t start_ns, int64_t ticks) {
  constexpr int64_t kYearNs = kSecond * 3600 * 24 * 366;
  return start_ns + std::clamp<int64_t>(info.ns_since_start(ticks), 0, kYearNs);
}

void Survey::on_start(const nettrace::TraceInfo& trace) {
  info = trace;
  end_ns = info.start_unix_ns;
  process = {.pid = info.pid, .ns_pid = info.pid, .command = "unknown command", .runtime = "dotnet"};
}

void Survey::on_event(const nettrace::Event& event) {
  const nettrace::EventType& type = *event.type;
  const int64_t time_ns = event_time_ns(info, info.start_unix_ns, event.ticks);
  for (Extension* extension : extensions_) extension->survey(event);
  const bool in_rundown = type.provider == kRundownProvider;
  if (in_rundown || type.provider == kRuntimeProvider) {
    code_events_.add(event, time_ns);
    mixed_code_ = mixed_code_ || code_process_.value_or(event.process) != event.process;
    code_process_ = event.process;
    if (type.id == kRuntimeInformation) read_runtime_information(event.payload);
  }
  if (in_rundown) {
    has_rundown = has_rundown || type.id == kRundownMethod;
    return;
  }
  if (type.provider == kProcessProvider) {
    const auto values = nettrace::decode_payload(event);
    if (values && !values->text("CommandLine").empty())
      process.command = mask_command(values->text("CommandLine"));
    on_linux_ = on_linux_ || (values && values->text("OSInformation") == "Linux" && info.version < 6);
    return;
  }
  symbols.add(event);
  end_ns = std::max(end_ns, time_ns);
  has_stacks = has_stacks || !event.stack.empty();
  has_cut_stacks = has_cut_stacks || may_be_cut(event);
  has_runtime_samples = has_runtime_samples || type.provider == kSamplerProvider;
}

void Survey::read_runtime_information(std::string_view payload) {
  ByteReader reader(payload);
  const auto [instance, product] = reader.read<std::array<uint16_t, 2>>();
  const auto library = reader.read<std::array<uint16_t, 4>>();
  reader.skip(13);  // the runtime's own version, which is unreliable, and its flags and mode
  nettrace::read_text(reader);
  reader.skip(sizeof(nettrace::Guid));
  std::string path = nettrace::read_text(reader);
  if (!reader.ok()) return;
  // Runtimes before 5 call themselves 4.0. The folder of a shared one has the true version.
  std::ranges::replace(path, '\\', '/');
  const std::vector<std::string_view> folders = split(path, '/');
  if (folders.size() > 2 && folders[folders.size() - 3] == "Microsoft.NETCore.App") {
    process.version = folders[folders.size() - 2];
  } else if (library[0] >= 5) {
    process.version = fmt::format("{}.{}", library[0], library[1]);
  }
  if (product == kMonoProduct) process.labels["vm"] = "mono";
}

}  // namespace hotprobe::dotnet::events
