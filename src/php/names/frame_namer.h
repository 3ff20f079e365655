// The one place where PHP code gets its name and its owner, whether it was sampled or traced.
#pragma once

#include "php/names/source_tree.h"
#include "target/process.h"

namespace hotprobe::php::names {

constexpr std::string_view kMainName = "{main}";

// A function as the engine knows it.
struct Code {
  std::string_view class_name;  // that of an anonymous class goes on with a NUL and "FILE:LINE"
  std::string_view function;    // empty for the top level of a file; that of a closure ends in ":LINE}"
  std::string_view file;        // empty for a built-in
};

class FrameNamer {
 public:
  explicit FrameNamer(std::optional<target::RootFs> files = std::nullopt) : tree_(std::move(files)) {}
  explicit FrameNamer(const target::Process& process);

  // It has no line. The first question about a file may look at the folders around it.
  profile::Frame frame_of(const Code& code);

 private:
  SourceFile describe(std::string_view file);
  std::string class_of(std::string_view name, const SourceFile& file);

  SourceTree tree_;
};

}  // namespace hotprobe::php::names
