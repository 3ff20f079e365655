#include <gtest/gtest.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"
#include "dotnet/ipc/port.h"
#include "support/property.h"

namespace hotprobe::dotnet::ipc {
namespace {

Deadline wait_limit() {
  return Deadline::after(30 * kSecond);
}

std::string port_path() {
  return "/tmp/port-test-" + random_hex(16);
}

// The test plays the runtimes.
Fd call(const std::string& path, const std::string& greeting) {
  Fd connection = connect_unix(path, wait_limit()).value();
  EXPECT_TRUE(send_all(connection.get(), greeting, wait_limit()));
  return connection;
}

TEST(ProcessInfo, IsReadWholeOrNotAtAll) {
  std::string payload;
  append_raw(payload, uint64_t{7});
  append_raw(payload, Cookie{1});
  for (const char* text : {"dotnet Shop.dll", "Linux", "x64", "Shop", "8.0.15+50c4cb9f"})
    append_string(payload, text);
  const ProcessInfo info = parse_process_info(kProcessInfo2, payload).value();
  EXPECT_EQ(info.command_line, "dotnet Shop.dll");
  EXPECT_EQ(info.version, "8.0.15");
  EXPECT_EQ(info.major(), 8);
  for (size_t size = 0; size < payload.size(); ++size)
    EXPECT_FALSE(parse_process_info(kProcessInfo2, payload.substr(0, size)));
  testing::for_seeds(2000, [&](testing::Random& random) {
    const auto damaged = parse_process_info(kProcessInfo2, random.damaged(payload));
    EXPECT_TRUE(!damaged || damaged->command_line.size() < 2 * payload.size());
  });
}

TEST(PortAddress, HasTwoModes) {
  EXPECT_FALSE(parse_port_address("/a")->connect);
  EXPECT_FALSE(parse_port_address("/a,listen")->connect);
  EXPECT_EQ(parse_port_address("/a,b, Connect")->path, "/a,b");
  EXPECT_EQ(parse_port_address("/a,nosuspend").error().kind, ErrorKind::usage);
  EXPECT_EQ(parse_port_address(",connect").error().kind, ErrorKind::usage);
}

TEST(ListeningPort, KeepsToItsFirstRuntimeAndResumesOthersOnce) {
  const std::string path = port_path();
  const auto port = listen_on_port(path).value();
  const Fd silent = call(path, "ADVR");
  const Fd stranger = call(path, std::string(kAdvertisementBytes, 'x'));
  const Fd first = call(path, encode_advertisement({Cookie{1}, 7}));
  EXPECT_EQ(port->await_runtime(wait_limit(), [] { return false; })->pid, 7U);
  EXPECT_TRUE(send_all(port->connect(wait_limit())->get(), "one", wait_limit()));
  EXPECT_EQ(receive_exactly(first.get(), 3, wait_limit()).value(), "one");

  const Fd other = call(path, encode_advertisement({Cookie{2}, 7}));
  const Fd other_again = call(path, encode_advertisement({Cookie{2}, 7}));
  EXPECT_EQ(port->connect(Deadline::after(0)).error().error_number, ETIMEDOUT);
  EXPECT_EQ(receive_exactly(other.get(), kHeaderBytes, wait_limit()).value(),
            encode_request(kResumeRuntime, "").value());
  EXPECT_FALSE(wait_readable(other_again.get(), Deadline::after(0)));
}

TEST(ListeningPort, ReplacesNeitherAFileNorASocketInUse) {
  const std::string path = port_path();
  {
    const auto port = listen_on_port(path).value();
    EXPECT_TRUE(listen_on_port(path).error().message.contains("another program"));
  }
  ASSERT_TRUE(AtomicFile::create(path)->commit());
  EXPECT_TRUE(listen_on_port(path).error().message.contains("not a socket"));
  EXPECT_EQ(unlink(path.c_str()), 0);
  EXPECT_EQ(listen_on_port(path + std::string(100, 'x')).error().kind, ErrorKind::usage);
}

}  // namespace
}  // namespace hotprobe::dotnet::ipc
