#include "target/turn.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/file.h"

namespace hotprobe::target {
namespace {

TEST(Turn, AWorkerKeepsItsTargetThroughAnAttachThatFails) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("hotprobe-turn-" + random_hex(12));
  setenv("HOTPROBE_STATE_DIR", folder.c_str(), 1);
  const Process target = Process::open(getpid()).value();
  const Turn agent = Turn::open_as_agent().value();
  {
    const Turn worker = Turn::hold(target.pid()).value();
    {
      const Turn attach = Turn::claim(target);
      EXPECT_FALSE(worker.is_wanted(target.pid()));
    }
    const Result<Turn> next_worker = Turn::hold(target.pid());
    EXPECT_EQ(next_worker ? ErrorKind::other : next_worker.error().kind, ErrorKind::busy);
    EXPECT_TRUE(Turn::agent_runs());
  }
  EXPECT_TRUE(Turn::hold(target.pid()));
  unsetenv("HOTPROBE_STATE_DIR");
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace hotprobe::target
