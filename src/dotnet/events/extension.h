// How the events of one provider, or of one kind, get into a recording.
#pragma once

#include <string>

#include "dotnet/code/code_map.h"
#include "dotnet/nettrace/trace.h"
#include "profile/builder.h"

namespace hotprobe::dotnet::events {

// Stays valid for the whole import.
using TypeKey = uint32_t;
constexpr TypeKey kNoType = 0;

// What the importer offers to those who interpret events. Times are Unix nanoseconds.
class Destination {
 public:
  virtual ~Destination() = default;

  virtual const nettrace::TraceInfo& info() const = 0;
  virtual const CodeMap& code() const = 0;
  // For spans, counters, notes and losses.
  virtual profile::RecordingBuilder& builder() = 0;
  virtual profile::RecordingBuilder::ThreadKey thread_of(const nettrace::Event& event, int64_t time_ns) = 0;

  // Equal names get one key.
  virtual TypeKey type_named(std::string_view name) = 0;
  // For a type whose name may come later: samples take the name that it has when they are flushed.
  virtual TypeKey type_with_id(uint64_t id) = 0;
  virtual void name_type(uint64_t id, std::string_view name) = 0;

  // With the event's thread and stack; the type becomes the leaf.
  virtual void add_sample(profile::Event kind, const nettrace::Event& event, int64_t time_ns, int64_t weight,
                          TypeKey type) = 0;
  // For the sample that has just been added.
  virtual void label_sample(const char* name, std::string_view value) = 0;
};

class Extension {
 public:
  virtual ~Extension() = default;

  // A file is read twice, and this sees every event the first time: learn names here. A live stream calls it
  // just before on_event().
  virtual void survey(const nettrace::Event& /*event*/) {}
  // Every event of every provider. Only those of one thread are in time order.
  virtual void on_event(const nettrace::Event& event, int64_t time_ns, Destination& destination) = 0;
  // A new stream begins. The events of a window stand for the time around it too.
  virtual void on_stream(bool /*is_window*/) {}
  // The runtime has dropped events, so a start may never get its end.
  virtual void on_loss() {}
  // Before each cut of the builder. Every event before `settled_ns` has been seen; if `last`, that is the
  // end.
  virtual void flush(int64_t /*settled_ns*/, bool /*last*/, Destination& /*destination*/) {}
};

}  // namespace hotprobe::dotnet::events
