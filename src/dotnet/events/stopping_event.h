// The event that ends a trace, as dotnet-trace's --stopping-event flags name it.
#pragma once

#include <map>
#include <optional>

#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::events {

struct StoppingFlags {
  std::string provider;
  std::string event;
  std::string payload_filter;  // "NAME:VALUE,NAME:VALUE"
};

class StoppingEvent : public nettrace::Handler {
 public:
  // Without a provider, it never comes.
  static Result<StoppingEvent> parse(const StoppingFlags& flags);

  void on_start(const nettrace::TraceInfo& info) override { pointer_size_ = info.pointer_size; }
  void on_event(const nettrace::Event& event) override;

  bool has_come() const { return has_come_; }
  // Why it cannot come: the event lacks a field of the filter. Said once.
  std::optional<std::string> take_mismatch() { return std::exchange(mismatch_, std::nullopt); }

 private:
  std::optional<std::vector<nettrace::Field>> fields_if_meant(const nettrace::EventType& type);

  std::string provider_;
  std::string event_;
  std::vector<std::pair<std::string, std::string>> filter_;
  uint32_t pointer_size_ = 8;
  std::map<uint64_t, std::optional<std::vector<nettrace::Field>>> known_;  // by EventType::serial
  std::optional<std::string> mismatch_;
  bool has_come_ = false;
};

}  // namespace hotprobe::dotnet::events
