#include "profile/recording.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace hotprobe::profile {
namespace {

constexpr std::array<std::string_view, 5> kEventNames{"cpu", "wall", "alloc", "lock", "exception"};
constexpr std::array<std::string_view, 4> kStateNames{"unknown", "running", "waiting", "runnable"};
constexpr std::array<std::string_view, 9> kKindNames{"unknown",  "managed", "dynamic", "stub",     "native",
                                                     "stripped", "kernel",  "script",  "synthetic"};

}  // namespace

std::string Frame::name() const {
  if (class_name.empty()) return function;
  return class_name + (kind == FrameKind::script ? "::" : ".") + function;
}

std::vector<FrameId> Recording::frames_of(StackId stack) const {
  std::vector<FrameId> path;
  for (; stack != kEmptyStack; stack = stacks[stack].caller) path.push_back(stacks[stack].frame);
  std::ranges::reverse(path);
  return path;
}

std::vector<Context> Recording::contexts_of(ContextId context) const {
  std::vector<Context> chain;
  for (; context != kNoContext; context = contexts[context].parent) chain.push_back(contexts[context]);
  std::ranges::reverse(chain);
  return chain;
}

const Context& Recording::outermost(ContextId context) const {
  while (contexts[context].parent != kNoContext) context = contexts[context].parent;
  return contexts[context];
}

void Recording::set_interruption(Interruption interruption) {
  partial_reason = std::move(interruption.text);
  end_reason = interruption.reason;
}

std::vector<std::string> Recording::note_texts() const {
  std::vector<std::string> texts(notes.size());
  std::ranges::transform(notes, texts.begin(), &Note::text);
  return texts;
}

std::string Recording::why_unconfirmed() const {
  const auto last =
      std::ranges::find(notes.rbegin(), notes.rend(), NoteKind::unconfirmed_cleanup, &Note::kind);
  return last != notes.rend() ? last->text : "it did not answer";
}

std::string_view to_string(Event event) {
  return kEventNames[static_cast<size_t>(event)];
}
std::string_view to_string(ThreadState state) {
  return kStateNames[static_cast<size_t>(state)];
}
std::string_view to_string(FrameKind kind) {
  return kKindNames[static_cast<size_t>(kind)];
}

std::optional<Event> parse_event(std::string_view name) {
  const auto* found = std::ranges::find(kEventNames, to_lower(trim(name)));
  if (found == kEventNames.end()) return std::nullopt;
  return static_cast<Event>(found - kEventNames.begin());
}

}  // namespace hotprobe::profile
