// Turns the events of one stream into samples and spans.
#pragma once

#include <functional>
#include <memory>

#include "dotnet/events/extension.h"
#include "dotnet/events/wanted.h"

namespace hotprobe::dotnet::events {

class Survey;

struct ImportOptions {
  Wanted wanted;
  // The Unix time of TraceInfo::start_ticks on the clock of the builder and the code table. By default the
  // stream's own.
  std::function<int64_t(const nettrace::TraceInfo&)> start_ns;
  // Another source adds threads to the builder, so look there first.
  bool shares_threads = false;
  // The caller owns them.
  std::vector<Extension*> extensions;
  // What a first reading of the whole stream found; null if it is live.
  Survey* survey = nullptr;
};

// Give it to a nettrace::Reader. It puts the stream's method events into `code`; code from before the session
// must get there from a rundown, which may be another stream's (see CodeEvents). Samples wait for flush() to
// be named. It adds their kinds to Recording::events.
class Importer : public nettrace::Handler {
 public:
  Importer(profile::RecordingBuilder& builder, CodeMap& code, ImportOptions options);
  ~Importer() override;

  // Call it just before every cut of the builder. With `names_ready` false, as while the first rundown is
  // still coming, samples wait for a later chunk. With Wanted::gc it replaces the GC pauses of other sources.
  void flush(bool names_ready = true);
  // Says that every event before this time has come, which a silent stream cannot say itself.
  void settle(int64_t time_ns);
  // Has the PDBs of the waiting samples read now, while the process is still there.
  void look_up_lines();
  // Instead of flush() before the last cut. It also ends the waits that are still open.
  void finish(int64_t end_ns);

  // For streams that follow one another, each through a Reader of its own. Events outside of this time are
  // left out, but for the names that they give.
  void keep_between(int64_t from_ns, int64_t to_ns);
  // Ends the waits and collections that are still open.
  void end_stream(int64_t end_ns);
  // Multiplies the weights of the last stream's samples, as far as they still wait for flush().
  void scale_last_stream(double factor);

  // Samples that wait for flush(). Past some millions, further ones are dropped and counted as lost.
  size_t waiting() const;
  // Of the latest event.
  int64_t latest_ns() const;

  // For a reading of a file between its survey and its import: shows which roots cut stacks can get back.
  void learn_root(const nettrace::Event& event);

  void on_start(const nettrace::TraceInfo& info) override;
  void on_event(const nettrace::Event& event) override;
  void on_thread_name(uint32_t process, uint64_t thread, std::string_view name) override;
  void on_sequence_point(int64_t ticks) override;
  void on_loss(int64_t ticks, uint64_t count) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hotprobe::dotnet::events
