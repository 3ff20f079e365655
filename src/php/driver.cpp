#include "php/driver.h"

#include <unistd.h>

#include "php/dump.h"
#include "php/pool.h"
#include "php/sampler.h"
#include "php/threads.h"
#include "php/trace/extension.h"
#include "target/children.h"

namespace hotprobe::php {
namespace {

using runtime::Subject;

Result<> outcome_of(const Result<const Layout*>& layout) {
  return layout ? Result<>() : Failure(layout.error());
}

Result<std::string> check_interpreters(const Subject& subject, const Runtime& found) {
  size_t processes = 0;
  size_t threads = 0;
  for (const pid_t pid : list_members(subject.process, found, subject.is_master())) {
    const auto worker = open_worker(pid, found);
    if (!worker) continue;
    ++processes;
    threads += ThreadFinder().find(worker->process, worker->runtime).size();
  }
  if (subject.is_master())
    return fmt::format("it stands for its workers, now {}, and for later ones", processes);
  if (threads == 0) return fail("found no thread that runs PHP");
  if (subject.master) return fmt::format("one worker; its master, {}, stands for them all", *subject.master);
  return fmt::format("{} thread{} PHP", threads, threads == 1 ? " runs" : "s run");
}

// A warning at worst, since only `trace` uses the extension.
runtime::Check check_tracing(const target::Process& process) {
  using Status = runtime::Check::Status;
  constexpr const char* kName = "tracing extension";
  const Result<> usable = trace::check_extension(process);
  if (usable) return {kName, Status::ok, "it is loaded, so hotprobe trace shows every call"};
  return {kName, Status::warning, usable.error().message + "; hotprobe trace shows only slow calls",
          usable.error().fix};
}

Result<std::unique_ptr<profile::Source>> start_memory_engine(const runtime::Context& context) {
  const target::Process& process = context.subject.process;
  const bool is_our_command = target::parent_of(process) == getpid();
  return start_sampler(process, *runtime_of(context.subject),
                       is_our_command ? Reach::descendants : Reach::workers, context.options,
                       context.builder);
}

runtime::Facts facts_of(const Runtime& found, std::optional<pid_t> master) {
  using Detail = runtime::Facts::Detail;
  return {.version = found.build.version,
          .name = found.name(),
          .labels = {{"sapi", found.sapi}},
          .details = {{"sapi", found.sapi.empty() ? Detail() : Detail(found.sapi)},
                      {"thread_safe", found.build.thread_safe},
                      {"master", master ? Detail(int64_t{*master}) : Detail()}},
          .is_starting = found.sapi.empty(),
          .master = master,
          .forks_workers = found.forks_workers(),
          .only_supervises = found.only_supervises(),
          // A script's fork can leave its family, or load another script.
          .may_leave_master = found.sapi == "cli"};
}

class PhpInstance : public runtime::Instance, public runtime::StackDumper, public runtime::MemoryReader {
 public:
  PhpInstance(Runtime found, std::optional<pid_t> master)
      : Instance(facts_of(found, master)), found_(std::move(found)) {}

  const Runtime& found() const { return found_; }

  bool is_ready(const Subject& subject) const override { return has_started(subject.process, found_); }

  bool check(const Subject& subject, runtime::Checkup& checkup) const override {
    const std::string kind = found_.sapi.empty() ? found_.name() : found_.name() + ", " + found_.sapi;
    if (checkup.need("runtime", outcome_of(layout_of(found_.build)), kind) &&
        checkup.need("access", outcome_of(check_readable(subject.process, found_)),
                     "its memory can be read; nothing is loaded into it")) {
      checkup.need("interpreters", check_interpreters(subject, found_));
      const std::vector<pid_t> members =
          found_.leads_programs ? list_members(subject.process, found_, true) : std::vector<pid_t>();
      const auto worker = members.empty() ? std::nullopt : open_worker(members.back(), found_);
      checkup.checks.push_back(check_tracing(worker ? worker->process : subject.process));
    }
    if (!checkup.obstacle) {
      checkup.engine = kEngineName;
      checkup.outlook = "work, from outside: cpu and wall time";
    }
    return true;
  }

  Result<std::vector<runtime::Engine>> engines(runtime::EngineChoice choice) const override {
    if (choice != runtime::EngineChoice::automatic)
      return fail_usage("--engine is for .NET: PHP is read from its memory");
    return std::vector<runtime::Engine>{{kEngineName, start_memory_engine}};
  }

  const StackDumper* dumper() const override { return this; }
  Result<Dump> dump(const Subject& subject, DumpOptions options) const override {
    return take_dump(subject.process, found_, subject.is_master(), options);
  }

  const MemoryReader* memory() const override { return this; }
  // Only PHP's allocator aligns its mappings so. The kernel may have joined one with a small neighbour.
  Result<HeapTest> open_heap_test(const Subject& /*subject*/) const override {
    return [](const target::Mapping& mapping) {
      constexpr uint64_t kChunkBytes = 2 << 20;
      return (mapping.path.empty() || mapping.path == "[anon:zend_alloc]") &&
             mapping.end - mapping.start >= kChunkBytes &&
             (mapping.start % kChunkBytes == 0 || mapping.end % kChunkBytes == 0);
    };
  }

 private:
  Runtime found_;
};

Result<std::unique_ptr<runtime::Instance>> detect_instance(const target::Process& process,
                                                           std::span<const target::Mapping> maps) {
  const std::optional<Runtime> found = detect(process, maps);
  return found ? std::make_unique<PhpInstance>(*found, master_of(process, *found)) : nullptr;
}

}  // namespace

const runtime::Driver kDriver{
    .id = "php", .name = "PHP", .extension = ".php", .follows_commands = true, .detect = detect_instance};

const Runtime* runtime_of(const Subject& subject) {
  const auto* instance = dynamic_cast<const PhpInstance*>(subject.instance.get());
  return instance != nullptr ? &instance->found() : nullptr;
}

}  // namespace hotprobe::php
