#include "dotnet/events/file_import.h"

#include <algorithm>

#include "dotnet/events/importer.h"
#include "dotnet/events/survey.h"
#include "profile/shared_names.h"
#include "profile/validate.h"

namespace hotprobe::dotnet::events {
namespace {

using ChunkHandler = std::function<Result<>(profile::Recording&& chunk)>;

constexpr size_t kSamplesInChunk = 50'000;
constexpr size_t kSpansInChunk = 10'000;

class ForwardingHandler : public nettrace::Handler {
 public:
  explicit ForwardingHandler(Importer& importer) : importer_(importer) {}
  void on_start(const nettrace::TraceInfo& info) override { importer_.on_start(info); }
  void on_thread_name(uint32_t process, uint64_t thread, std::string_view name) override {
    importer_.on_thread_name(process, thread, name);
  }
  void on_sequence_point(int64_t ticks) override { importer_.on_sequence_point(ticks); }

 protected:
  Importer& importer() { return importer_; }

 private:
  Importer& importer_;
};

class RootLearner : public ForwardingHandler {
 public:
  using ForwardingHandler::ForwardingHandler;
  void on_event(const nettrace::Event& event) override { importer().learn_root(event); }
};

class ChunkCutter : public ForwardingHandler {
 public:
  ChunkCutter(Importer& importer, profile::RecordingBuilder& builder, int64_t end_ns,
              const ChunkHandler& handle)
      : ForwardingHandler(importer), builder_(builder), end_ns_(end_ns), handle_(handle) {}

  void on_event(const nettrace::Event& event) override {
    if (!status_) return;
    importer().on_event(event);
    if (importer().waiting() < kSamplesInChunk && builder_.chunk().spans.size() < kSpansInChunk) return;
    importer().flush();
    status_ = cut(std::min(importer().latest_ns(), end_ns_));
  }

  void on_loss(int64_t ticks, uint64_t count) override {
    if (status_) importer().on_loss(ticks, count);
  }

  Result<> finish(std::string partial_reason) {
    HP_CHECK(status_);
    importer().finish(end_ns_);
    builder_.chunk().partial_reason = std::move(partial_reason);
    return cut(end_ns_);
  }

 private:
  Result<> cut(int64_t time_ns) {
    if (builder_.is_overfull()) return fail("it has more names or threads than a recording holds");
    profile::Recording chunk = builder_.cut(time_ns);
    HP_CHECK(validator_.check(chunk));
    return handle_(std::move(chunk));
  }

  profile::RecordingBuilder& builder_;
  int64_t end_ns_;
  const ChunkHandler& handle_;
  profile::Validator validator_;
  Result<> status_;
};

std::string why_names_are_missing(const Survey& survey, const CodeMap& code, bool partial) {
  if (!survey.has_stacks || !survey.symbols.empty()) return "";
  if (code.overflowed()) return "names are missing: the trace has more methods than hotprobe keeps names for";
  if (survey.rundown_complete()) return "";
  if (survey.has_rundown)
    return "some names are missing: the rundown, which lists the methods at the end of a trace, is "
           "incomplete";
  return fmt::format(
      "names are missing for code that was compiled before the trace began: it has no rundown, which lists "
      "the methods at the end of a trace, because {}",
      partial ? "the file is cut short"
              : "rundown was turned off, or the process ended without shutting down");
}

}  // namespace

Result<> import_trace(const Replay& replay, const std::vector<Extension*>& extensions,
                      const ChunkHandler& handle) {
  CodeMap code;
  Survey survey(code, extensions);
  HP_TRY(std::string partial_reason, replay(survey));
  if (const std::string_view name = survey.symbols.name_of(survey.info.pid); !name.empty())
    survey.process.command = name;
  if (survey.info.pid == 0 && !survey.symbols.empty()) survey.process = {.command = "whole machine"};

  profile::RecordingBuilder builder(survey.info.start_unix_ns, std::string(profile::kEventsEngine), {},
                                    survey.process);
  if (std::string note = why_names_are_missing(survey, code, !partial_reason.empty()); !note.empty())
    builder.add_note(std::move(note), profile::NoteKind::missing_names);
  if (survey.has_runtime_samples) {
    builder.add_note(
        fmt::format("the runtime's samples are wall time, not CPU time: it looks at every managed thread, "
                    "and {} counts as waiting",
                    survey.states_are_wrong() ? "one whose last frame is a wait or a call to the system"
                                              : "one that is outside managed code"));
  }
  Importer importer(builder, code,
                    {.wanted = Wanted::everything(), .extensions = extensions, .survey = &survey});
  if (survey.has_cut_stacks) {
    RootLearner learner(importer);
    HP_CHECK(replay(learner));
  }
  ChunkCutter cutter(importer, builder, survey.end_ns, handle);
  HP_CHECK(replay(cutter));
  return cutter.finish(std::move(partial_reason));
}

}  // namespace hotprobe::dotnet::events
