#pragma once

#include <functional>
#include <memory>
#include <set>

#include "dotnet/code/code_map.h"
#include "dotnet/runtime/diagnostics_port.h"

namespace hotprobe::dotnet::tracing {

// Keeps a table of a running process's managed code. One session reports new code for as long as we watch.
// A second is stopped at once for its rundown of the code that was there before, so that the names are ours
// even if the process dies. Times in the table are Unix nanoseconds.
class CodeWatcher {
 public:
  // `process` must outlive the watcher. `force` asks for the whole rundown even where that is not safe.
  static Result<std::unique_ptr<CodeWatcher>> start(const target::Process& process, Deadline deadline,
                                                    bool force = false);
  CodeWatcher(const target::Process& process, runtime::DiagnosticsPort port, bool force);
  ~CodeWatcher();

  // Takes in what has arrived. Call it several times a second. After a stall it opens new sessions, which
  // takes longer than a perf ring holds, so it calls `meanwhile` before and during that.
  void poll(const std::function<void()>& meanwhile);
  // Ends the sessions, and takes in their last events. False if the runtime has not confirmed the end.
  bool finish(Deadline deadline);

  CodeMap& table() { return table_; }
  bool awaits_rundown() const { return rundown_ != nullptr; }
  // Why names may be missing, a sentence for each cause.
  const std::set<std::string>& problems() const { return problems_; }

 private:
  class Stream;
  Result<> open_streams(Deadline deadline, const std::function<void()>& meanwhile = {});
  void poll_streams();
  void poll_stream(std::unique_ptr<Stream>& stream);

  const target::Process& process_;
  runtime::DiagnosticsPort port_;
  bool force_;
  bool lists_all_code_ = true;
  CodeMap table_;
  std::unique_ptr<Stream> live_;
  std::unique_ptr<Stream> rundown_;
  bool interrupted_ = false;
  int restarts_ = 0;
  std::set<std::string> problems_;
};

}  // namespace hotprobe::dotnet::tracing
