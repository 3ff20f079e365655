// What the page shows is tested in a browser, by tests/e2e/test_report_page.py.
#include "formats/html.h"

#include "support/recordings.h"
#include "support/runtime_tables.h"

namespace hotprobe::formats {
namespace {

using testing::Random;

// The page without the text of its payload, which must be base64.
std::string shell_of(std::string page) {
  const size_t end = page.rfind("</script>");
  const size_t start = page.find('>', page.rfind("<script id=\"payload\"")) + 1;
  EXPECT_EQ(
      page.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=", start),
      end);
  EXPECT_GT(end, start);
  EXPECT_EQ((end - start) % 4, 0U);
  return page.erase(start, end - start);
}

TEST(Html, NothingOfARecordingGetsOutsideThePayload) {
  const std::string shell = shell_of(to_html(profile::Recording(), testing::frame_rules()).value());
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    profile::Recording before = testing::random_recording(random);
    const profile::Recording after = testing::random_recording(random);
    before.frames.front().function = before.processes.front().command = "</script>" + random.bytes(20);
    EXPECT_TRUE(shell_of(to_html(before, testing::frame_rules()).value()) == shell);
    EXPECT_TRUE(
        shell_of(to_html_diff({&before, "</script>"}, {&after, "<!--"}, testing::frame_rules()).value()) ==
        shell);
  }
}

}  // namespace
}  // namespace hotprobe::formats
