// Tries rules on a capture, and takes the closer looks that findings need beside its samples.
#pragma once

#include "capture/capture.h"
#include "watch/close_looks.h"
#include "watch/triggers.h"

namespace hotprobe::watch {

class Lookout {
 public:
  // What it may take that the rules have not named.
  struct Liberties {
    bool quiet_searches = true;  // for awaits, under a rule for findings
    bool alert_searches = true;  // the same after a firing of any rule
    bool page_faults = true;
  };
  // `capture` must outlive it. It is null for a runtime that only a connection reaches.
  Lookout(Triggers triggers, analysis::FrameRules frame_rules, capture::Capture* capture,
          Liberties liberties);

  // Call it often.
  void tend();
  // Adds to the chunk what it has seen since the one before.
  std::vector<Firing> add(profile::Recording& chunk, bool goes_on);
  // From a firing until its end, it samples and searches more often.
  void set_alert(bool is_alert);

  CloseLooks& looks() { return looks_; }

 private:
  void follow_memory(const analysis::Summary& recent, profile::Recording& chunk);

  Triggers triggers_;
  capture::Capture* capture_;
  Liberties may_take_;
  runtime::Options usual_;
  CloseLooks looks_;
  bool is_alert_ = false;
  bool has_gc_events_;
  Deadline next_locks_ = Deadline::after(0);
  Deadline splitting_ = Deadline::after(0);
  Deadline sampling_growth_ = Deadline::after(0);
};

}  // namespace hotprobe::watch
