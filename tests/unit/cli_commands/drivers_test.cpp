// The commands serve a runtime of which they know only its line in the table.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "profile/file_format.h"
#include "support/toy_runtime.h"

namespace hotprobe::cli {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using testing::toy;

class Commands : public testing::WithToy {
 protected:
  // What it prints, or its error.
  static std::string run(std::vector<std::string> words) {
    CommandLine command_line;
    for (const auto add : {add_ps_command, add_doctor_command, add_record_command, add_dump_command})
      add(command_line, testing::kToyDrivers);
    ::testing::internal::CaptureStdout();
    const Result<> result = command_line.run(std::move(words));
    const std::string printed = ::testing::internal::GetCapturedStdout();
    return result ? printed : result.error().message;
  }

  const std::string pid = std::to_string(toy.pid);
};

TEST_F(Commands, PsListsAMadeUpRuntime) {
  const json listed = json::parse(run({"ps", "--json"}));
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0]["pid"], toy.pid);
  EXPECT_EQ(listed[0]["runtime"], "toy");
  EXPECT_EQ(listed[0]["version"], "1.2");
  EXPECT_EQ(listed[0]["wound_up"], true);
  EXPECT_THAT(run({"ps"}), HasSubstr("Toy 1.2"));
}

TEST_F(Commands, DoctorShowsItsChecks) {
  const std::string page = run({"doctor", pid});
  EXPECT_THAT(page, HasSubstr("spring: it is wound up"));
  EXPECT_THAT(page, HasSubstr("hotprobe record will play."));
}

TEST_F(Commands, RecordSavesItsSamples) {
  const std::string path = folder / "toy.hotprobe";
  EXPECT_THAT(run({"record", pid, "-d", "200ms", "-o", path}), HasSubstr("Spin"));
  const profile::Recording saved = profile::decode_file(read_file(path, 1 << 20).value()).value();
  EXPECT_EQ(saved.processes.at(0).runtime, "toy");
  EXPECT_EQ(std::ranges::count(saved.samples, profile::Event::cpu, &profile::Sample::event), toy.cpu_samples);

  toy.cleanup = profile::Cleanup::unconfirmed;
  EXPECT_THAT(run({"record", pid, "-d", "1ms", "-o", path}), HasSubstr("is as it was: the toy is stuck"));
}

TEST_F(Commands, DumpSamplesItUnlessItCanReadItsStacks) {
  const auto leaf = [&] {
    return json::parse(run({"dump", pid, "-d", "200ms", "--json"}))
        .at("groups")
        .at(0)
        .at("frames")
        .back()
        .at("name");
  };
  EXPECT_EQ(leaf(), "Spin");
  toy.has_dumper = true;
  EXPECT_EQ(leaf(), "Rest");
}

}  // namespace
}  // namespace hotprobe::cli
