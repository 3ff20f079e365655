#include "profile/calls.h"

#include "base/text.h"

namespace hotprobe::profile {
namespace {

constexpr size_t kMaxNames = 100'000;
constexpr size_t kMaxNameBytes = 32 << 20;
constexpr std::string_view kTooMany = "[too many names]";

}  // namespace

const Callee& CallNames::callee(Frame frame) {
  frame.line = 0;
  for (std::string* text : {&frame.function, &frame.class_name, &frame.file}) *text = valid_utf8(*text);
  if (frame.function.empty()) frame.function = "[unknown]";
  if (frames_.size() >= kMaxNames || bytes_ >= kMaxNameBytes)
    frame = {.function = std::string(kTooMany), .kind = FrameKind::synthetic};
  const uint32_t id = index_.intern(frames_, frame);
  if (id == callees_.size()) {
    bytes_ += frame.function.size() + frame.class_name.size() + frame.file.size();
    callees_.push_back({id, frames_[id], frames_[id].name()});
  }
  return callees_[id];
}

std::string_view CallNames::file(std::string_view path) {
  if (const auto found = files_.find(path); found != files_.end()) return *found;
  if (files_.size() >= kMaxNames || bytes_ >= kMaxNameBytes) return kTooMany;
  const auto [entry, is_new] = files_.insert(valid_utf8(path));
  if (is_new) bytes_ += entry->size();
  return *entry;
}

std::string_view to_string(Outcome outcome) {
  switch (outcome) {
    case Outcome::returned:
      return "returned";
    case Outcome::threw:
      return "threw";
    case Outcome::yielded:
      return "yielded";
    case Outcome::suspended:
      return "suspended";
    case Outcome::exited:
      return "exited";
    case Outcome::tail_called:
      return "tail-called";
    case Outcome::unfinished:
      break;
  }
  return "unfinished";
}

std::string Request::title() const {
  if (path.empty()) return script.empty() ? "[script]" : script;
  return method.empty() ? path : method + " " + path;
}

}  // namespace hotprobe::profile
