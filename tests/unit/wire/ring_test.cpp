#include "wire/ring.h"

#include <deque>
#include <thread>
#include <vector>

#include "support/property.h"

namespace hotprobe::wire {
namespace {

using testing::for_seeds;
using testing::Random;
using Status = RingReader::Status;

struct Ring {
  explicit Ring(uint64_t capacity) : words(capacity / 8), reader(memory()) { writer.open(memory()); }
  RingMemory memory() { return {&read_position, reinterpret_cast<char*>(words.data()), words.size() * 8}; }

  bool write(uint32_t type, const std::string& payload, uint64_t keep_free = 0) {
    const RingWriter::Slot slot = writer.reserve(type, payload.size(), keep_free);
    if (slot.payload == nullptr) return false;
    payload.copy(slot.payload, payload.size());
    writer.commit(slot);
    return true;
  }

  std::atomic<uint64_t> read_position = 0;
  std::vector<uint64_t> words;
  RingWriter writer;
  RingReader reader;
};

TEST(Ring, GivesBackWhatItTookInOrderOverManyLaps) {
  for_seeds(50, [](Random& random) {
    Ring ring(4096);
    std::deque<std::string> expected;
    uint32_t type = 0;
    std::string payload;
    for (int step = 0; step < 2000; ++step) {
      if (random.one_in(2)) {
        if (std::string written = random.bytes(700); ring.write(7, written))
          expected.push_back(std::move(written));
      } else if (expected.empty()) {
        ASSERT_EQ(ring.reader.read(type, payload), Status::empty);
      } else {
        ASSERT_EQ(ring.reader.read(type, payload), Status::record);
        ASSERT_EQ(payload, expected.front());
        expected.pop_front();
      }
    }
    EXPECT_GT(ring.reader.position(), 20 * 4096U);
  });
}

TEST(Ring, BulkRecordsLeaveRoomForOthers) {
  Ring ring(4096);
  int taken = 0;
  while (ring.write(1, std::string(240, 'x'), 1024)) ++taken;
  EXPECT_EQ(taken, 12);
  EXPECT_TRUE(ring.write(2, std::string(240, 'y')));
}

TEST(Ring, AnUncommittedRecordHoldsBackLaterOnes) {
  Ring ring(4096);
  const RingWriter::Slot slow = ring.writer.reserve(1, 0);
  ASSERT_TRUE(ring.write(2, "later"));
  uint32_t type = 0;
  std::string payload;
  EXPECT_EQ(ring.reader.read(type, payload), Status::empty);
  ring.writer.commit(slow);
  EXPECT_EQ(ring.reader.read(type, payload), Status::record);
  EXPECT_EQ(type, 1U);
}

TEST(Ring, ASizePastTheEndIsCorrupt) {
  Ring ring(4096);
  ASSERT_TRUE(ring.write(1, "x"));
  ring.memory().header_at(0)->payload_bytes = 4096;
  uint32_t type = 0;
  std::string payload;
  EXPECT_EQ(ring.reader.read(type, payload), Status::corrupt);
}

TEST(Ring, TheWriterStaysInsideWhateverTheReaderStores) {
  for_seeds(50, [](Random& random) {
    Ring ring(4096);
    const char* start = ring.memory().data;
    for (int step = 0; step < 500; ++step) {
      ring.read_position = random.one_in(4) ? random.any() : random.below(100'000);
      const uint32_t size = random.below(3000);
      const char* payload = ring.writer.reserve(1, size).payload;
      ASSERT_TRUE(payload == nullptr || (payload >= start && payload + size <= start + 4096));
    }
  });
}

TEST(Ring, ConcurrentWritersLoseNothingThatWasAccepted) {
  constexpr uint32_t kWriters = 4;
  constexpr int kEach = 3000;
  const auto record = [](int number) { return std::string(number % 90, static_cast<char>(number)); };
  Ring ring(16384);
  std::vector<std::jthread> writers;
  for (uint32_t writer = 1; writer <= kWriters; ++writer) {
    writers.emplace_back([&, writer](const std::stop_token& stop) {
      for (int number = 0; number < kEach; ++number) {
        while (!ring.write(writer, record(number)) && !stop.stop_requested()) std::this_thread::yield();
      }
    });
  }
  std::vector<int> seen(kWriters + 1);
  uint32_t type = 0;
  std::string payload;
  for (uint32_t total = 0; total < kWriters * kEach;) {
    const Status status = ring.reader.read(type, payload);
    ASSERT_NE(status, Status::corrupt);
    if (status == Status::empty) {
      std::this_thread::yield();
      continue;
    }
    ASSERT_EQ(payload, record(seen.at(type)++));
    ++total;
  }
}

}  // namespace
}  // namespace hotprobe::wire
