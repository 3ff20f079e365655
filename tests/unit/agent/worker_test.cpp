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
  using Reports =
      std::tuple<report::Attached, report::Note, report::Body, report::Chunk, report::End, report::Fired>;
  Reports work() const {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    Link agent{Fd(ends[0])};
    Link worker{Fd(ends[1])};
    const Plan plan = make_plan(config, found, {});
    EXPECT_EQ(plan.refusal, "");
    EXPECT_TRUE(agent.send(make_job(config, found, plan, 0), 0));
    do_job(kToyDrivers, {}, worker, Tally::create().value());
    Reports reports;
    while (const auto message = agent.receive<Report>().value())
      std::visit([&]<typename Kind>(const Kind& each) { std::get<Kind>(reports) = each; }, *message);
    return reports;
  }

  std::pair<Ending, std::string> end_of_work() const {
    const auto end = std::get<report::End>(work());
    return {end.ending, end.reason};
  }

  Config config = make_config({{"server", {"http://127.0.0.1:1"}}}).value();
  // As an examiner passes it on.
  const Found found =
      codec::decode<Found>(codec::encode(examine_process(kToyDrivers, toy.pid).value().value())).value();
};

TEST_F(Workers, AMadeUpRuntimeIsFoundAndProfiled) {
  EXPECT_EQ(examine_process(kToyDrivers, getpid()).value(), std::nullopt);
  EXPECT_EQ(found.runtime, "toy");
  EXPECT_EQ(found.version, "1.2");

  const auto reports = work();
  EXPECT_EQ(std::get<report::Attached>(reports).engine, "probe");
  EXPECT_EQ(std::get<report::End>(reports).ending, Ending::finished);
  const profile::Recording uploaded = profile::decode_file(std::get<report::Body>(reports).bytes).value();
  EXPECT_EQ(uploaded.processes.at(0).runtime, "toy");
  EXPECT_EQ(std::ranges::count(uploaded.samples, profile::Event::cpu, &profile::Sample::event),
            toy.cpu_samples);
  EXPECT_EQ(uploaded.cleanup, profile::Cleanup::verified);
}

TEST_F(Workers, ARuntimeTakesOfTheSettingsWhatItHas) {
  config.sampling.engine = runtime::EngineChoice::perf;
  config.events = "cpu,alloc";
  EXPECT_EQ(end_of_work().first, Ending::finished);
  config.events = "alloc";
  EXPECT_EQ(make_plan(config, found, {}).refusal, "Toy has only the events cpu and wall");
}

TEST_F(Workers, ABusyTargetIsLentAndAStuckOneHasFailed) {
  toy.refusals["probe"] = {.message = "it is taken", .kind = ErrorKind::busy};
  EXPECT_EQ(end_of_work(), std::pair(Ending::lent, std::string("it is taken")));
  toy.refusals.clear();
  toy.cleanup = profile::Cleanup::unconfirmed;
  EXPECT_EQ(end_of_work(), std::pair(Ending::failed, std::string("the toy is stuck")));
}

}  // namespace
}  // namespace hotprobe::agent
