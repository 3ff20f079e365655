#include "views/event_list.h"

#include <cmath>

#include "base/encoding.h"
#include "base/secrets.h"
#include "base/text.h"
#include "views/page.h"

namespace hotprobe::views {
namespace {

using dotnet::nettrace::Value;

constexpr size_t kMaxHeldBytes = 64 << 20;
constexpr size_t kWriteBytes = 64 << 10;
constexpr size_t kShownPayloadBytes = 32;

std::string hex_of(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return text;
}

std::string scalar_text(const Value& value, bool json) {
  if (const auto* text = std::get_if<std::string>(&value.scalar)) {
    const std::string shown = value.name == "CommandLine" ? mask_command(*text) : *text;
    return json ? json_string(shown) : '"' + printable(shown) + '"';
  }
  const auto* real = std::get_if<double>(&value.scalar);
  if (real != nullptr && !std::isfinite(*real)) return fmt::format("\"{}\"", *real);
  return std::visit([](const auto& number) { return fmt::format("{}", number); }, value.scalar);
}

void append_value(std::string& out, const Value& value, bool json);

// EventSource.Write puts the fields into a structure without a name, which is left out.
void append_members(std::string& out, const Value& structure, bool json, bool& first) {
  for (const Value& member : structure.members) {
    if (member.name.empty() && member.shape == Value::Shape::structure) {
      append_members(out, member, json, first);
      continue;
    }
    if (!std::exchange(first, false)) out += json ? ',' : ' ';
    out += json ? json_string(member.name) + ':' : printable(member.name) + '=';
    append_value(out, member, json);
  }
}

void append_value(std::string& out, const Value& value, bool json) {
  bool first = true;
  if (value.shape == Value::Shape::scalar) {
    out += scalar_text(value, json);
  } else if (value.shape == Value::Shape::structure) {
    append_members(out += '{', value, json, first);
    out += '}';
  } else {
    out += '[';
    for (const Value& item : value.members)
      append_value(out += std::exchange(first, false) ? "" : ",", item, json);
    out += ']';
  }
}

std::string json_of(const ListedEvent& event) {
  std::string out = fmt::format(R"({{"time_ns":{},"thread":{},"name":{},)", event.time_ns, event.thread,
                                json_string(event.name));
  if (event.fields == nullptr)
    return out + fmt::format(R"("fields":{{}},"payload":"{}"}})", hex_of(event.payload));
  append_value(out += R"("fields":)", *event.fields, true);
  return out + '}';
}

std::string line_of(const ListedEvent& event) {
  std::string out = fmt::format("{:12.6f} {:>7}  {}", static_cast<double>(event.time_ns) / 1e9, event.thread,
                                printable(event.name));
  if (event.fields == nullptr) {
    out += fmt::format("  {} bytes: {}{}", event.payload.size(),
                       hex_of(event.payload.substr(0, kShownPayloadBytes)),
                       event.payload.size() > kShownPayloadBytes ? "…" : "");
  } else if (!event.fields->members.empty()) {
    bool first = true;
    append_members(out += "  ", *event.fields, false, first);
  }
  return out + '\n';
}

}  // namespace

void EventList::add(const ListedEvent& event) {
  held_bytes_ += held_.emplace(event.time_ns, json_ ? json_of(event) : line_of(event))->second.size();
  while (held_bytes_ > kMaxHeldBytes) release_up_to(held_.begin()->first);
}

void EventList::release_up_to(int64_t time_ns) {
  for (; !held_.empty() && held_.begin()->first <= time_ns; held_.erase(held_.begin())) {
    const std::string& text = held_.begin()->second;
    held_bytes_ -= text.size();
    if (!wants_more()) continue;
    --remaining_;
    if (json_ && !std::exchange(first_, false)) out_ += ',';
    out_ += text;
    if (out_.size() >= kWriteBytes) write_out();
  }
}

void EventList::write_out() {
  if (status_) status_ = print_result(out_);
  out_.clear();
}

Result<> EventList::finish() {
  release_up_to(INT64_MAX);
  write_out();
  return status_;
}

}  // namespace hotprobe::views
