// A made-up runtime, which has nothing but a driver. It "runs" in one child of the test.
#pragma once

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "runtime/subject.h"

namespace hotprobe::testing {

// What a test has it do, and what was done to it.
struct Toy {
  pid_t pid = 0;
  std::map<std::string, Error, std::less<>> refusals;  // by engine: "probe", then "perf"
  profile::Interruption interruption;
  profile::Cleanup cleanup = profile::Cleanup::verified;
  std::optional<profile::Cost> cost;  // of each poll
  bool has_events = false;
  bool confirms_end_of_events = true;
  bool has_dumper = false;
  bool is_exclusive = false;

  std::vector<std::string> log;
  profile::Rates rates;
  uint64_t cpu_samples = 0;
};
inline Toy toy;

// Each poll finds the one thread in Spin, which Main has called.
class ToySource : public profile::Source {
 public:
  explicit ToySource(profile::RecordingBuilder& builder) : builder_(builder) {}

  int64_t poll() override {
    ++toy.cpu_samples;
    builder_.add_sample(profile::Event::cpu, thread_, unix_ns(), kMillisecond, stack_);
    builder_.observe_wall(thread_, unix_ns(), stack_, profile::ThreadState::running);
    builder_.count_wall_tick();
    return kMillisecond;
  }
  profile::Interruption interruption() const override { return toy.interruption; }
  void set_rates(profile::Rates rates) override { toy.rates = rates; }
  std::optional<profile::Cost> take_cost() override { return toy.cost; }
  profile::Cleanup stop(int64_t /*end_ns*/) override {
    toy.log.emplace_back("stop");
    if (toy.cleanup == profile::Cleanup::unconfirmed) {
      builder_.add_note("the toy is stuck", profile::NoteKind::unconfirmed_cleanup);
      builder_.add_note("goodbye");
    }
    return toy.cleanup;
  }

 private:
  profile::FrameRef frame(const char* name) {
    return builder_.intern_frame({.function = name, .kind = profile::FrameKind::script});
  }

  profile::RecordingBuilder& builder_;
  profile::RecordingBuilder::ThreadKey thread_ = builder_.add_thread({.name = "main", .start_ns = unix_ns()});
  std::array<profile::FrameRef, 2> stack_{frame("Main"), frame("Spin")};
};

class ToyEvents : public runtime::EventSource {
 public:
  std::string_view name() const override { return "toy events"; }
  Result<> start() override { return done("start events"); }
  Result<> list_code() override { return done("list code"); }
  void list_code_late() override { toy.log.emplace_back("list code late"); }
  void poll(int64_t /*sampling_ns*/) override {}
  int64_t delay_ns() const override { return kMillisecond; }
  int64_t account() override { return 0; }
  profile::Interruption interruption() const override { return {}; }
  size_t waiting() const override { return 0; }
  void flush() override { toy.log.emplace_back("flush events"); }
  void request_stop() override { toy.log.emplace_back("ask events to stop"); }
  bool finish(int64_t /*end_ns*/) override { return done("finish events") && toy.confirms_end_of_events; }

 private:
  static Result<> done(const char* step) {
    toy.log.emplace_back(step);
    return {};
  }
};

class ToyInstance : public runtime::Instance, public runtime::SuspendedRuntime, public runtime::StackDumper {
 public:
  ToyInstance() : Instance({.version = "1.2", .name = "Toy 1.2", .details = {{"wound_up", true}}}) {}

  bool check(const runtime::Subject& /*subject*/, runtime::Checkup& checkup) const override {
    checkup.pass("spring", "it is wound up");
    checkup.engine = "probe";
    checkup.outlook = "play";
    return true;
  }

  Result<std::vector<runtime::Engine>> engines(runtime::EngineChoice choice) const override {
    if (choice == runtime::EngineChoice::perf) return fail_usage("a toy has no choice of perf");
    if (choice == runtime::EngineChoice::probe) return std::vector{engine("probe")};
    return std::vector{engine("probe"), engine("perf")};
  }

  const EventProvider* events() const override { return toy.has_events ? this : nullptr; }
  Result<std::unique_ptr<runtime::EventSource>> open_events(
      const runtime::Context& /*context*/) const override {
    return std::make_unique<ToyEvents>();
  }
  Result<> resume() const override {
    toy.log.emplace_back("resume");
    return {};
  }

  const StackDumper* dumper() const override { return toy.has_dumper ? this : nullptr; }
  Result<runtime::Dump> dump(const runtime::Subject& /*subject*/,
                             runtime::DumpOptions /*options*/) const override {
    runtime::Dump taken;
    taken.groups.emplace_back().push_back({.pid = toy.pid, .frames = {{.frame = {.function = "Rest"}}}});
    return taken;
  }

 private:
  static runtime::Engine engine(std::string_view name) {
    return {name,
            [name](const runtime::Context& context) -> Result<std::unique_ptr<profile::Source>> {
              toy.log.push_back(fmt::format("start {}", name));
              if (const auto refusal = toy.refusals.find(name); refusal != toy.refusals.end())
                return Failure(refusal->second);
              toy.rates = context.options.rates;
              return std::make_unique<ToySource>(context.builder);
            },
            toy.is_exclusive};
  }
};

inline Result<std::unique_ptr<runtime::Instance>> detect_toy(const target::Process& process,
                                                             std::span<const target::Mapping> /*maps*/) {
  return process.pid() == toy.pid ? std::make_unique<ToyInstance>() : nullptr;
}

inline constexpr runtime::Driver kToyDriver{
    .id = "toy", .name = "Toy", .extension = ".toy", .detect = detect_toy};
inline constexpr std::array kToyDrivers{&kToyDriver};

class WithToy : public ::testing::Test {
 protected:
  WithToy() {
    std::filesystem::create_directory(folder);
    setenv("HOTPROBE_STATE_DIR", (folder / "state").c_str(), 1);
    std::signal(SIGPIPE, SIG_IGN);
    toy = {.pid = fork()};
    if (toy.pid != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) pause();
  }
  ~WithToy() override {
    end_toy();
    unsetenv("HOTPROBE_STATE_DIR");
    std::filesystem::remove_all(folder);
  }

  static void end_toy() {
    if (toy.pid <= 0) return;
    kill(toy.pid, SIGKILL);
    waitpid(std::exchange(toy.pid, 0), nullptr, 0);
  }

  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("hotprobe-toy-" + random_hex(12));
};

}  // namespace hotprobe::testing
