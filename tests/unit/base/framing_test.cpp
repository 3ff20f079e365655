#include "base/framing.h"

#include <gmock/gmock.h>

#include <map>

#include "base/codec.h"
#include "support/property.h"

namespace hotprobe {
namespace {

using testing::for_seeds;
using testing::Random;

TEST(Frames, SurviveAnySplit) {
  for_seeds(50, [](Random& random) {
    const std::string bytes = random.bytes(100'000);
    const std::string stream = framing::encode('a', bytes) + framing::encode('x', "0");
    framing::Decoder decoder("ax", 100'000);
    std::map<char, std::string> received;
    for (size_t at = 0, step = 0; at < stream.size(); at += step) {
      step = 1 + random.below(random.one_in(2) ? 4 : 40'000);
      decoder.feed(stream.substr(at, step));
      while (const auto frame = decoder.next().value()) received[frame->kind] += frame->bytes;
    }
    EXPECT_EQ(received['a'], bytes);
    EXPECT_EQ(received['x'], "0");
  });
}

TEST(Frames, AreKindSizeAndBytes) {
  EXPECT_EQ(framing::encode('x', "12"), std::string("x\2\0\0\00012", 7));
  EXPECT_EQ(framing::encode('h', ""), std::string("h\0\0\0\0", 5));
}

TEST(Frames, OtherTextIsRefusedAndShown) {
  framing::Decoder decoder("hx", 1000);
  decoder.feed("hello \x1b[2J");
  EXPECT_THAT(decoder.next().error().message, ::testing::HasSubstr("hello \\x1b[2J"));
}

struct Parcel {
  bool flag = false;
  std::optional<double> share;
  std::vector<std::pair<std::string, std::variant<std::nullptr_t, int64_t, std::string>>> details;
  std::map<std::string, std::vector<uint32_t>> lists;
  bool operator==(const Parcel&) const = default;
};

Parcel random_parcel(Random& random) {
  Parcel parcel{.flag = random.one_in(2)};
  if (random.one_in(2)) parcel.share = static_cast<double>(random.below(1000)) / 7;
  for (size_t left = random.below(5); left > 0; --left) {
    auto& [name, value] = parcel.details.emplace_back(random.bytes(8), nullptr);
    if (random.one_in(2)) value = -static_cast<int64_t>(random.below(1000));
    if (random.one_in(3)) value = random.bytes(300);
    parcel.lists[name].resize(random.below(4), 7);
  }
  return parcel;
}

TEST(Codec, GivesBackWhatWentIn) {
  for_seeds(200, [](Random& random) {
    const Parcel parcel = random_parcel(random);
    EXPECT_TRUE(codec::decode<Parcel>(codec::encode(parcel)).value() == parcel);
  });
}

TEST(Codec, RefusesAMessageThatIsCutShortOrTooLong) {
  for_seeds(200, [](Random& random) {
    const std::string bytes = codec::encode(random_parcel(random));
    EXPECT_FALSE(codec::decode<Parcel>(bytes.substr(0, random.below(bytes.size()))));
    EXPECT_FALSE(codec::decode<Parcel>(bytes + '\0'));
  });
}

TEST(Codec, ACountWithoutItsItemsAllocatesNothing) {
  EXPECT_FALSE(codec::decode<std::vector<std::string>>("\xff\xff\xff\xff\xff\xff\xff\x7f"));
}

}  // namespace
}  // namespace hotprobe
