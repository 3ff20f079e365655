#include <gmock/gmock.h>

#include <array>

#include "base/file.h"
#include "php/core_chooser.h"
#include "php/core_watch.h"
#include "php/look_schedule.h"
#include "support/property.h"

namespace hotprobe::php {
namespace {

using hotprobe::testing::for_seeds;
using hotprobe::testing::Random;
using profile::ThreadState;

std::string milliseconds(int64_t time_ns) {
  return fmt::format("{}.{:06}", time_ns / kMillisecond, time_ns % kMillisecond);
}

std::string sched_text(std::string_view name, const Departures& counts) {
  std::string text = fmt::format("{} (7, #threads: 1)\n{:-<67}\n", name, "");
  const auto add = [&](std::string_view key, const auto& value) {
    text += fmt::format("{:45}:{:>21}\n", key, value);
  };
  add("se.exec_start", milliseconds(counts.counted_at_ns.value_or(0)));
  add("se.vruntime", "-1.048576");
  add("se.sum_exec_runtime", milliseconds(counts.cpu_ns.value_or(0)));
  add("nr_switches", counts.count);
  add("nr_voluntary_switches", counts.sleeps);
  add("nr_involuntary_switches", counts.count - counts.sleeps);
  return text;
}

std::string stat_text(std::string_view name, char state, int core) {
  std::string text = fmt::format("7 ({}) {}", name, state);
  for (int number = 4; number <= 52; ++number) text += fmt::format(" {}", number == 39 ? core : number);
  return text + "\n";
}

TEST(SchedulerCounts, AreReadWhateverTheThreadIsCalled) {
  for_seeds(300, [](Random& random) {
    const auto number = [&] { return static_cast<int64_t>(random.any() >> (5 + random.below(59))); };
    const std::array<std::string, 4> names{"\nse.exec_start ", "\n-------------\n", ") R 1 2 3",
                                           random.bytes(15)};
    const std::string& name = names[random.below(names.size())];
    const int64_t sleeps = number();
    const Departures counts{sleeps + number(), sleeps, number(), number()};
    EXPECT_EQ(parse_sched(sched_text(name, counts)), counts);
    const std::string status =
        fmt::format("Name:\tphp\nvoluntary_ctxt_switches:\t{}\nnonvoluntary_ctxt_switches:\t{}\n", sleeps,
                    counts.count - sleeps);
    EXPECT_EQ(parse_status_switches(status), (Departures{counts.count, sleeps}));
    const Arrivals arrivals{1 + number(), number(), number()};
    EXPECT_EQ(parse_arrivals(fmt::format("{} {} {}\n", arrivals.cpu_ns, arrivals.waited_ns, arrivals.count)),
              arrivals);
    const bool awake = random.one_in(2);
    EXPECT_EQ(parse_readiness(stat_text(name, awake ? 'R' : 'D', 5)),
              (Readiness{awake, 5, 290 * kMillisecond}));

    const auto damaged = parse_sched(random.damaged(sched_text(name, counts)));
    EXPECT_TRUE(!damaged ||
                (damaged->sleeps >= 0 && damaged->sleeps <= damaged->count && damaged->cpu_ns >= 0));
  });
}

TEST(SchedulerCounts, AreNotMadeUp) {
  EXPECT_EQ(parse_arrivals("0 0 0\n"), std::nullopt);
  EXPECT_EQ(parse_arrivals("18446744073709551615 1 1\n"), std::nullopt);
  EXPECT_EQ(parse_sched(sched_text("php", {}).substr(0, 300)), std::nullopt);
  EXPECT_EQ(parse_status_switches("Name:\tphp\n"), std::nullopt);
  EXPECT_EQ(parse_readiness("7 (php) R 1 2 3"), std::nullopt);
}

TEST(SchedulerCounts, AreWhatThisKernelShows) {
  const auto own = [](std::string_view name) {
    return read_file(fmt::format("/proc/thread-self/{}", name), 1 << 16).value_or("");
  };
  EXPECT_TRUE(parse_readiness(own("stat")).value_or(Readiness()).awake);
  sleep_ns(kMillisecond);
  EXPECT_GT(parse_status_switches(own("status")).value_or(Departures()).count, 0);
}

// One thread under a scheduler that the test drives. We are on core 0.
struct Machine final : Onlooker {
  struct View final : SchedulerView {
    explicit View(Machine& machine) : of(machine) {}
    std::optional<Arrivals> arrivals() override {
      ++of.reads;
      return of.gone || !of.has_schedstat ? std::nullopt : std::optional(of.arrivals);
    }
    std::optional<Departures> departures() override {
      ++of.reads;
      if (of.gone) return std::nullopt;
      if (!of.has_sched) return Departures{of.departures.count, of.departures.sleeps};
      return Departures{of.departures.count, of.departures.sleeps, of.arrivals.cpu_ns, of.counted_at_ns};
    }
    std::optional<Readiness> readiness() override {
      ++of.reads;
      return of.gone ? std::nullopt : std::optional(Readiness{of.awake, of.its_core, of.arrivals.cpu_ns});
    }
    Machine& of;
  };

  CoreWatch watch() { return CoreWatch(std::make_unique<View>(*this)); }
  int core() override { return 0; }
  std::optional<bool> arrived_at(int64_t core_time_ns) override { return core_time_ns == now_ns; }
  std::optional<ThreadState> look(CoreWatch& watch) { return watch.look(*this, CoreWatch::Ask::state); }

  void pass_time() {
    now_ns += 4 * kMillisecond;
    if (!on_core) return;
    arrivals.cpu_ns += 4 * kMillisecond;
    counted_at_ns = now_ns;
  }
  void run_on(int core) {
    on_core = awake = true;
    its_core = core;
    ++arrivals.count;
    pass_time();
  }
  void push_off() {
    on_core = false;
    ++departures.count;
  }
  void fall_asleep() {
    push_off();
    awake = false;
    ++departures.sleeps;
  }

  bool has_schedstat = true, has_sched = true, gone = false;
  bool on_core = false, awake = false;
  int its_core = 1;
  Arrivals arrivals{10, 0};
  Departures departures{10, 10};
  int64_t now_ns = kSecond, counted_at_ns = 0;
  int reads = 0;
};

TEST(CoreWatch, TellsTheThreeStatesApartAfterAnyHistory) {
  for_seeds(200, [](Random& random) {
    Machine machine;
    CoreWatch watch = machine.watch();
    for (int looks = 0; looks < 200; ++looks) {
      for (uint64_t steps = random.below(4); steps > 0; --steps) {
        if (machine.on_core) {
          random.one_in(2) ? machine.push_off() : machine.fall_asleep();
        } else if (machine.awake) {
          machine.run_on(static_cast<int>(random.below(2)));
        } else {
          machine.awake = true;
        }
      }
      machine.pass_time();
      const ThreadState truth = machine.on_core ? ThreadState::running
                                : machine.awake ? ThreadState::runnable
                                                : ThreadState::waiting;
      if (machine.on_core && machine.its_core == machine.core()) machine.push_off();
      if (random.one_in(2)) {
        ASSERT_EQ(machine.look(watch), truth);
      } else {
        ASSERT_EQ(watch.look(machine, CoreWatch::Ask::whether_running) == ThreadState::running,
                  truth == ThreadState::running);
      }
      ASSERT_EQ(watch.was_pushed_off(), truth == ThreadState::running && !machine.on_core);
      ASSERT_EQ(watch.cpu_ns(), machine.arrivals.cpu_ns);
    }
  });
}

TEST(CoreWatch, DoesNotTakeAThreadThatGaveUsItsCoreForRunning) {
  Machine machine;
  CoreWatch watch = machine.watch();
  machine.run_on(0);
  ASSERT_EQ(machine.look(watch), ThreadState::running);
  EXPECT_TRUE(watch.has_only_worked());
  EXPECT_FALSE(watch.has_slept());
  machine.fall_asleep();
  EXPECT_TRUE(watch.has_slept());
  EXPECT_EQ(machine.look(watch), ThreadState::waiting);
  EXPECT_FALSE(watch.has_only_worked());
}

TEST(CoreWatch, AllowsForArrivalsThatTheKernelMissed) {
  Machine busy;
  busy.run_on(1);
  busy.arrivals.count -= 3;
  CoreWatch first = busy.watch();
  busy.pass_time();
  EXPECT_EQ(busy.look(first), ThreadState::running);
  busy.push_off();
  busy.pass_time();
  EXPECT_EQ(busy.look(first), ThreadState::runnable);

  Machine sleeper;
  sleeper.arrivals.count -= 3;
  CoreWatch second = sleeper.watch();
  sleeper.run_on(1);
  EXPECT_EQ(sleeper.look(second), ThreadState::running);
}

TEST(CoreWatch, RecoversFromAnArrivalThatWasCountedTwice) {
  Machine machine;
  ++machine.arrivals.count;
  CoreWatch watch = machine.watch();
  for (int looks = 0; looks < 100; ++looks) machine.look(watch);
  EXPECT_EQ(machine.look(watch), ThreadState::waiting);
  machine.run_on(1);
  EXPECT_EQ(machine.look(watch), ThreadState::running);
}

TEST(CoreWatch, ReadsOneFileWhileNothingChanges) {
  for (const bool runs : {false, true}) {
    Machine machine;
    if (runs) machine.run_on(1);
    CoreWatch watch = machine.watch();
    machine.look(watch);
    machine.reads = 0;
    for (int looks = 0; looks < 10; ++looks) {
      machine.pass_time();
      watch.look(machine, CoreWatch::Ask::whether_running);
    }
    EXPECT_EQ(machine.reads, 10);
    machine.gone = true;
    EXPECT_EQ(machine.look(watch), std::nullopt);
  }
}

TEST(CoreWatch, DoesWhatItCanWithFewerFiles) {
  Machine machine;
  machine.has_sched = false;
  CoreWatch watch = machine.watch();
  machine.its_core = 0;
  machine.awake = true;
  EXPECT_EQ(machine.look(watch), ThreadState::runnable);
  machine.run_on(0);
  machine.push_off();
  EXPECT_EQ(machine.look(watch), ThreadState::running);

  machine.has_schedstat = false;
  CoreWatch blind = machine.watch();
  EXPECT_FALSE(blind.tells_states_apart());
  EXPECT_EQ(machine.look(blind), ThreadState::running);
  machine.awake = false;
  EXPECT_EQ(machine.look(blind), ThreadState::waiting);
}

TEST(CoreChooser, LeavesOutItsCoreOnlyOnACrowdedMachineAndThenEachCoreInTurn) {
  CoreChooser chooser;
  int64_t now_ns = kSecond;
  const auto moves_in_100_looks = [&](int late_ones, bool several_threads) {
    int moves = 0;
    for (int look = 0; look < 100; ++look) {
      chooser.note_waking(look >= 100 - late_ones);
      moves += chooser.should_move(several_threads, now_ns += 10 * kMillisecond) ? 1 : 0;
    }
    return moves;
  };
  EXPECT_EQ(moves_in_100_looks(2, true), 0);
  EXPECT_FALSE(chooser.leaves_out_own_core());
  chooser.note_pushing_off();
  EXPECT_EQ(moves_in_100_looks(50, false), 1);
  EXPECT_TRUE(chooser.leaves_out_own_core());
  EXPECT_EQ(moves_in_100_looks(50, true), 10);
  for (int i = 0; i < 3; ++i) moves_in_100_looks(0, true);
  chooser.note_usage(kSecond, kSecond / 10);
  EXPECT_FALSE(chooser.leaves_out_own_core());
  chooser.note_usage(kSecond, 2 * kSecond);
  EXPECT_TRUE(chooser.leaves_out_own_core());
}

struct Looks {
  std::vector<int64_t> cpu_times_ns;
  int64_t claimed_ns = 0;
  int wall = 0;
};

// Of a process that keeps `load` cores busy.
Looks follow(profile::Rates rates, int64_t age_ns, int64_t duration_ns, double load = 1) {
  LookSchedule schedule(rates, -age_ns, 0);
  Looks looks;
  for (int64_t now_ns = 0; now_ns < duration_ns;) {
    const LookSchedule::Look look = schedule.take(now_ns).value_or(LookSchedule::Look());
    if (look.cpu_period_ns > 0) looks.cpu_times_ns.push_back(now_ns);
    looks.claimed_ns += look.cpu_period_ns;
    looks.wall += look.wall ? 1 : 0;
    const int64_t gap_ns = schedule.due_ns() - std::exchange(now_ns, schedule.due_ns());
    schedule.note_usage(static_cast<int64_t>(load * static_cast<double>(gap_ns)), gap_ns);
  }
  return looks;
}

TEST(LookSchedule, KeepsItsRatesAndFavoursNoPhaseOfPeriodicWork) {
  const Looks looks = follow({100, 10}, 60 * kSecond, 1000 * kSecond);
  EXPECT_NEAR(looks.cpu_times_ns.size(), 100'000, 2000);
  EXPECT_NEAR(looks.wall, 10'000, 200);
  for (const int64_t period_ms : {4, 8, 10}) {
    std::array<int, 4> quarters{};
    for (const int64_t time_ns : looks.cpu_times_ns) ++quarters[time_ns * 4 / (period_ms * kMillisecond) % 4];
    for (const int count : quarters) EXPECT_NEAR(count, 25'000, 1500);
  }
}

TEST(LookSchedule, CountsAllMomentsAlikeWhenHalfOfTheLooksWaitForATick) {
  timespec tick{};
  ASSERT_EQ(clock_getres(CLOCK_MONOTONIC_COARSE, &tick), 0);
  Random random(1);
  LookSchedule schedule({100, 0}, -60 * kSecond, 0);
  std::array<double, 4> claimed{};
  for (int wakings = 0; wakings < 200'000; ++wakings) {
    int64_t now_ns = schedule.due_ns();
    if (random.one_in(2)) now_ns += tick.tv_nsec - now_ns % tick.tv_nsec;
    if (const auto look = schedule.take(now_ns))
      claimed[now_ns % tick.tv_nsec * 4 / tick.tv_nsec] += static_cast<double>(look->cpu_period_ns);
  }
  EXPECT_LT(std::ranges::max(claimed) / std::ranges::min(claimed), 1.1);
}

TEST(LookSchedule, LooksOftenAtAYoungProcess) {
  const Looks looks = follow({99, 10}, 10 * kMillisecond, 30 * kMillisecond);
  EXPECT_GE(looks.cpu_times_ns.size(), 15U);
  EXPECT_LE(follow({99, 10}, 3 * kSecond, 30 * kMillisecond).cpu_times_ns.size(), 7U);
  EXPECT_LE(looks.claimed_ns, static_cast<int64_t>(looks.cpu_times_ns.size()) * 2 * kMillisecond);
}

TEST(LookSchedule, AtLowRatesFollowsTheLoadAndStillClaimsAllTime) {
  for (const auto& [load, hz] : {std::pair(4.0, 20.0), std::pair(0.04, 4.0), std::pair(0.0, 1.25)}) {
    const Looks looks = follow({20, 1}, 0, 10'000 * kSecond, load);
    EXPECT_NEAR(looks.cpu_times_ns.size() / 10'000.0, hz, hz / 20);
    EXPECT_NEAR(looks.claimed_ns / 1e9, 10'000, 500);
  }
}

}  // namespace
}  // namespace hotprobe::php
