#include "dotnet/live/driver.h"

#include <algorithm>

#include "dotnet/clr/sampler.h"
#include "dotnet/clr/source_lines.h"
#include "dotnet/counters/pool_queue.h"
#include "dotnet/eventpipe/sdk_commands.h"
#include "dotnet/ipc/process.h"
#include "dotnet/live/checks.h"
#include "dotnet/live/event_feed.h"
#include "dotnet/live/memory_reader.h"
#include "dotnet/live/perf_source.h"
#include "dotnet/live/perf_wall.h"
#include "dotnet/live/wait_reader.h"
#include "dotnet/runtime/diagnostics_port.h"
#include "dotnet/runtime/owners.h"
#include "dotnet/runtime/suspension.h"
#include "perf/event.h"

namespace hotprobe::dotnet::live {
namespace {

using hotprobe::runtime::Checkup;
using hotprobe::runtime::Engine;
using hotprobe::runtime::EngineChoice;
using hotprobe::runtime::EventProvider;
using hotprobe::runtime::Facts;
using hotprobe::runtime::Instance;
using hotprobe::runtime::WorkQueue;
using runtime::Deployment;
using runtime::DiagnosticsPort;

Result<std::unique_ptr<profile::Source>> start_probe(const Context& context) {
  const Subject& subject = context.subject;
  const profile::Rates rates = context.options.rates;
  // Without its signal the probe has no stacks of running threads, so that is the last resort.
  const bool needs_signal =
      rates.cpu_hz > 0 || (context.options.engine != EngineChoice::probe &&
                           perf::check_access(subject.process) && PerfWall::open(subject.process));
  // Another hotprobe may have come or gone since the subject was found.
  HP_TRY(const auto maps, subject.process.maps());
  return clr::start_sampler(
      {subject.process, *runtime_of(subject), maps, context.cgroup.cpu_limit(), needs_signal}, rates,
      context.builder);
}

EventFeed::Runtime describe_for_feed(const Context& context) {
  const Subject& subject = context.subject;
  return {.major = runtime_of(subject)->major,
          .cpu_limit = context.cgroup.cpu_limit(),
          .read_cpu_ns = [&subject] { return subject.process.cpu_time_ns(); },
          .find_line = clr::lines_from(clr::pdbs_of(subject.process, subject.maps, context.builder)),
          .survey =
              [&subject](int64_t timeout_ns) {
                return dotnet::context::survey_application(subject.process, *runtime_of(subject), timeout_ns);
              }};
}

Facts facts_of(const runtime::Runtime& found, const std::vector<std::string_view>& arguments) {
  const std::string deployment(to_string(found.deployment));
  return {.version = found.version,
          .name = ".NET " + found.version,
          .remark = found.deployment == Deployment::framework_dependent ? "" : deployment,
          .details = {{"deployment", deployment}},
          .is_tool = eventpipe::is_of_sdk(arguments),
          .starts_application = eventpipe::starts_application(arguments)};
}

class DotnetInstance : public Instance, public EventProvider, public WorkQueue {
 public:
  DotnetInstance(runtime::Runtime found, const std::vector<std::string>& arguments)
      : Instance(facts_of(found, {arguments.begin(), arguments.end()})), found_(std::move(found)) {}

  const runtime::Runtime& found() const { return found_; }

  // The socket opens while the runtime is still setting itself up. Once it has loaded assemblies, it is done.
  bool is_ready(const Subject& subject) const override {
    if (found_.deployment == Deployment::native_aot) return true;
    if (found_.deployment == Deployment::single_file)
      return DiagnosticsPort::find(subject.process, Deadline::after(kSecond)).has_value();
    return std::ranges::any_of(subject.maps, [](const target::Mapping& mapping) {
      return mapping.path.ends_with(".dll") && !mapping.path.ends_with("/System.Private.CoreLib.dll");
    });
  }

  Result<> check_not_suspended(const Subject& subject) const override {
    return runtime::check_not_suspended(subject.process);
  }

  bool check(const Subject& subject, Checkup& checkup) const override {
    return add_checks(subject, found_, checkup);
  }

  Result<std::vector<Engine>> engines(EngineChoice choice) const override {
    std::vector<Engine> chosen;
    if (choice != EngineChoice::perf) chosen.push_back({kProbeEngine, start_probe, true});
    if (choice != EngineChoice::probe) chosen.push_back({kPerfEngine, start_perf_source});
    return chosen;
  }

  OwnerMarker owner_marker(const Subject& subject) const override {
    return [owners = runtime::Owners::of(subject.process)](profile::Recording& chunk) { owners.mark(chunk); };
  }

  const EventProvider* events() const override { return this; }
  Result<std::unique_ptr<EventSource>> open_events(const Context& context) const override {
    HP_TRY(DiagnosticsPort port, DiagnosticsPort::find(context.subject.process, Deadline::after(kAnswerNs)));
    HP_CHECK(port.ping(Deadline::after(kAnswerNs)));
    EventFeed::Runtime described = describe_for_feed(context);
    described.own_endpoint = std::make_shared<DiagnosticsPort>(std::move(port));
    auto feed =
        std::make_unique<EventFeed>(*described.own_endpoint, described, context.options, context.builder);
    HP_CHECK(feed->prepare_listing());
    return feed;
  }

  const WorkQueue* work_queue() const override { return this; }
  Result<double> read_length(const Subject& subject, const std::function<bool()>& cancelled) const override {
    HP_TRY(DiagnosticsPort port, DiagnosticsPort::find(subject.process, Deadline::after(kSecond)));
    return counters::read_pool_queue_length(port, cancelled);
  }

  const hotprobe::runtime::WaitReader* waits() const override {
    return found_.deployment != Deployment::native_aot ? &waits_ : nullptr;
  }

  const hotprobe::runtime::MemoryReader* memory() const override { return &memory_; }

 private:
  runtime::Runtime found_;
  MemoryReader memory_;
  WaitReader waits_;
};

Result<std::unique_ptr<Instance>> detect_instance(const target::Process& process,
                                                  std::span<const target::Mapping> maps) {
  auto found = runtime::detect(process, maps);
  return found ? std::make_unique<DotnetInstance>(std::move(*found), process.arguments()) : nullptr;
}

}  // namespace

const hotprobe::runtime::Driver kDriver{.id = "dotnet",
                                        .name = ".NET",
                                        .extension = ".dll",
                                        .footprint_bytes = 8 << 20,
                                        .detect = detect_instance};

std::unique_ptr<Instance> make_instance(runtime::Runtime found) {
  return std::make_unique<DotnetInstance>(std::move(found), std::vector<std::string>());
}

const runtime::Runtime* runtime_of(const Subject& subject) {
  const auto* instance = dynamic_cast<const DotnetInstance*>(subject.instance.get());
  return instance != nullptr ? &instance->found() : nullptr;
}

Result<std::unique_ptr<EventSource>> SuspendedAtPort::open_events(const Context& context) const {
  return std::make_unique<EventFeed>(port_, describe_for_feed(context), context.options, context.builder);
}

Result<> SuspendedAtPort::resume() const {
  return ipc::resume(port_, Deadline::after(kAnswerNs));
}

}  // namespace hotprobe::dotnet::live
