#include "capture/engines.h"


#include "base/text.h"
#include "capture/own_command.h"
#include "capture/perf_source.h"
#include "capture/perf_wall.h"
#include "dotnet/clr/sampler.h"
#include "perf/event.h"
#include "php/sampler.h"

namespace hotprobe::capture {
namespace {

constexpr uint64_t kNeededBytes = 8 << 20;

Result<std::unique_ptr<profile::Source>> start_perf(const Subject& subject, profile::Rates rates, ErrorKind refusal,
                                                    profile::RecordingBuilder& builder) {
  builder.chunk().engine = "perf";
  return start_perf_source(subject, rates, refusal, builder);
}

}  // namespace

Result<> check_memory(const Subject& subject, const target::Cgroup& cgroup) {
  const auto memory = cgroup.memory();
  if (!memory || memory->headroom_bytes() >= kNeededBytes) return {};
  return Failure(
      Error{.message = fmt::format("process {} has only {} left of its memory limit of {}, and profiling "
                                   "could get it killed",
                                   subject.process.pid(), format_bytes(memory->headroom_bytes()),
                                   format_bytes(memory->limit_bytes)),
            .fix = "raise the limit by " + format_bytes(kNeededBytes),
            .kind = ErrorKind::no_memory});
}

bool perf_may_help(const Error& probe_error) {
  const ErrorKind kind = probe_error.kind;
  return kind == ErrorKind::other || kind == ErrorKind::no_socket || kind == ErrorKind::wrong_engine;
}

Result<std::unique_ptr<profile::Source>> start_engine(const Subject& subject, const target::Cgroup& cgroup,
                                                      Engine engine, profile::Rates rates, bool whole_paths,
                                                      profile::RecordingBuilder& builder) {
  if (const php::Runtime* runtime = subject.php()) {
    if (engine != Engine::automatic) return fail_usage("--engine is for .NET: PHP is read from its memory");
    builder.chunk().engine = php::kEngineName;
    const php::Reach reach = is_own_command(subject.process) ? php::Reach::descendants : php::Reach::workers;
    return php::start_sampler(subject.process, *runtime, reach, rates, whole_paths, builder);
  }
  HP_CHECK(check_memory(subject, cgroup));
  if (engine == Engine::perf) return start_perf(subject, rates, ErrorKind::other, builder);

  builder.chunk().engine = "probe";
  // Without its signal the probe has no stacks of running threads, so that is the last resort.
  const bool needs_signal =
      rates.cpu_hz > 0 ||
      (engine != Engine::probe && perf::check_access(subject.process) && PerfWall::open(subject.process));
  auto probe = dotnet::clr::start_sampler(
      {subject.process, *subject.dotnet(), subject.maps, cgroup.cpu_limit(), needs_signal}, rates, builder);
  if (probe || engine == Engine::probe || !perf_may_help(probe.error())) return probe;

  Error why = probe.error();
  const bool fix_is_this = why.kind == ErrorKind::wrong_engine;
  builder.add_note(fmt::format("using the perf engine, because {}{}", why.message,
                               fix_is_this || why.fix.empty() ? "" : ". Fix: " + why.fix));
  auto perf = start_perf(subject, rates, why.kind, builder);
  if (perf) return perf;
  why.message += "; the perf engine cannot be used either: " + perf.error().message;
  if (fix_is_this || why.fix.empty()) why.fix = perf.error().fix;
  return Failure(why);
}

}  // namespace hotprobe::capture
