// A speedscope file as it is written, after file-format-spec.ts in github.com/jlfwong/speedscope. Its keys
// may come in any order, so nothing refers to anything else yet.
#pragma once

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::formats::speedscope {

struct Frame {
  std::string name;
  std::string file;
  uint32_t line = 0;
};

struct Event {
  enum class Type : uint8_t { missing, open, close };
  std::optional<double> at;
  std::optional<uint32_t> frame;
  Type type = Type::missing;
};

struct Profile {
  std::string type;
  std::string name;
  std::string unit;
  double start = 0;
  std::vector<profile::StackId> samples;
  std::vector<double> weights;
  std::vector<Event> events;
};

struct Document {
  std::string name;
  std::string exporter;
  std::vector<Frame> frames;
  std::vector<profile::Stack> stacks{profile::Stack{}};  // of the samples; a frame is an index into `frames`
  std::vector<Profile> profiles;
};

Result<Document> parse(std::string_view json);

}  // namespace hotprobe::formats::speedscope
