#include "capture/engines.h"

#include "base/text.h"
#include "session/shared_source.h"

namespace hotprobe::capture {

Result<> check_memory(const runtime::Subject& subject, const target::Cgroup& cgroup) {
  const uint64_t needed_bytes = subject.driver->footprint_bytes;
  const auto memory = cgroup.memory();
  if (!memory || memory->headroom_bytes() >= needed_bytes) return {};
  return fail_with_fix(fmt::format("process {} has only {} left of its memory limit of {}, and profiling "
                                   "could get it killed",
                                   subject.process.pid(), format_bytes(memory->headroom_bytes()),
                                   format_bytes(memory->limit_bytes)),
                       "raise the limit by " + format_bytes(needed_bytes), ErrorKind::no_memory);
}

Result<std::unique_ptr<profile::Source>> start_engine(runtime::Context context) {
  HP_TRY(const auto engines, context.subject.instance->engines(context.options.engine));
  HP_CHECK(check_memory(context.subject, context.cgroup));
  std::optional<Error> why;  // of all that were tried
  for (const runtime::Engine& engine : engines) {
    if (why) {
      // Its fix is what we now do.
      if (context.refusal == ErrorKind::wrong_engine) why->fix.clear();
      context.builder.add_note(fmt::format("using the {} engine, because {}{}", engine.name, why->message,
                                           why->fix.empty() ? "" : ". Fix: " + why->fix));
    }
    context.builder.chunk().engine = engine.name;
    auto source = engine.is_exclusive ? session::start_shared(engine, context) : engine.start(context);
    if (source) return source;
    const Error& error = source.error();
    if (why) {
      why->message += fmt::format("; the {} engine cannot be used either: {}", engine.name, error.message);
      if (why->fix.empty()) why->fix = error.fix;
    } else {
      why = error;
    }
    if (!runtime::another_engine_may_help(error)) break;
    context.refusal = error.kind;
  }
  return Failure(std::move(*why));
}

}  // namespace hotprobe::capture
