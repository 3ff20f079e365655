#include "profile/trace_id.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/property.h"

namespace hotprobe::profile {
namespace {

TEST(TraceId, IsReadAsEachSystemWritesIt) {
  testing::for_seeds(300, [](testing::Random& random) {
    const uint64_t low = random.any() | uint64_t{1} << 63;
    const std::string id = fmt::format("{:016x}{:016x}", random.any(), low);
    const auto part = [&](size_t from, size_t digits) { return id.substr(from, digits); };
    for (const std::string& text :
         {id, fmt::format(" {:016X}\r\n", low), std::to_string(low), "00-" + id + "-00f067aa0ba902b7-01",
          id + ":1f:0:1", fmt::format("Root=1-{}-{};Sampled=1", part(0, 8), part(8, 24)),
          fmt::format("{}-{}-{}-{}-{}", part(0, 8), part(8, 4), part(12, 4), part(16, 4), part(20, 12))}) {
      ASSERT_EQ(parse_trace_number(text), low) << text;
      std::ignore = parse_trace_number(random.damaged(text));
    }
  });
  for (const char* text : {"", "-", "request", "4bf92f3577b34da6a3ce929d0e0e473", "1-2"})
    EXPECT_EQ(parse_trace_number(text), std::nullopt) << text;
}

}  // namespace
}  // namespace hotprobe::profile
