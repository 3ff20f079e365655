#include "agent/worker.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "profile/file_format.h"
#include "support/toy_runtime.h"

namespace hotprobe::agent {
namespace {

using testing::kToyDrivers;
using testing::toy;

class Workers : public testing::WithToy {
 protected:
  Workers() { config.sampling.window_ns = 50 * kMillisecond; }

  // The last message of each kind that a worker sends for one window.
  std::map<std::string, Message> work() const {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    Link agent{Fd(ends[0])};
    Link worker{Fd(ends[1])};
    const Plan plan = make_plan(config, found, {});
    EXPECT_EQ(plan.refusal, "");
    EXPECT_TRUE(agent.send(job_message(config, found, plan, 0), 0));
    EXPECT_TRUE(agent.send(names_message(plan), 0));
    do_job(kToyDrivers, worker, Tally::create().value());
    std::map<std::string, Message> reports;
    while (const auto message = agent.receive().value()) reports[message->front()] = *message;
    return reports;
  }

  static std::string number_of(Ending ending) { return std::to_string(std::to_underlying(ending)); }

  Config config = make_config({{"server", {"http://127.0.0.1:1"}}}).value();
  // As an examiner passes it on.
  const Found found =
      found_from_message(to_message(examine_process(kToyDrivers, toy.pid).value().value())).value();
};

TEST_F(Workers, AMadeUpRuntimeIsFoundAndProfiled) {
  EXPECT_EQ(examine_process(kToyDrivers, getpid()).value(), std::nullopt);
  EXPECT_EQ(found.runtime, "toy");
  EXPECT_EQ(found.version, "1.2");

  const auto reports = work();
  EXPECT_EQ(reports.at(report::kAttached).back(), "probe");
  EXPECT_EQ(reports.at(report::kEnded).at(1), number_of(Ending::finished));
  const profile::Recording uploaded = profile::decode_file(reports.at(report::kUpload).back()).value();
  EXPECT_EQ(uploaded.processes.at(0).runtime, "toy");
  EXPECT_EQ(std::ranges::count(uploaded.samples, profile::Event::cpu, &profile::Sample::event),
            toy.cpu_samples);
  EXPECT_EQ(uploaded.cleanup, profile::Cleanup::verified);
}

TEST_F(Workers, ARuntimeTakesOfTheSettingsWhatItHas) {
  config.sampling.engine = runtime::EngineChoice::perf;
  config.events = "cpu,alloc";
  EXPECT_EQ(work().at(report::kEnded).at(1), number_of(Ending::finished));
  config.events = "alloc";
  EXPECT_EQ(make_plan(config, found, {}).refusal, "Toy has only the events cpu and wall");
}

TEST_F(Workers, ABusyTargetIsLentAndAStuckOneHasFailed) {
  toy.refusals["probe"] = {.message = "it is taken", .kind = ErrorKind::busy};
  EXPECT_EQ(work().at(report::kEnded), (Message{report::kEnded, number_of(Ending::lent), "it is taken"}));
  toy.refusals.clear();
  toy.cleanup = profile::Cleanup::unconfirmed;
  EXPECT_EQ(work().at(report::kEnded),
            (Message{report::kEnded, number_of(Ending::failed), "the toy is stuck"}));
}

}  // namespace
}  // namespace hotprobe::agent
