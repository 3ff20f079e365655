#include "dotnet/events/stopping_event.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/events/catalog.h"
#include "dotnet/nettrace/payload.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr size_t kMaxKnownTypes = 4096;

// TraceEvent calls an EventSource's RequestStart "Request/Start".
std::string comparable_name(std::string_view name) {
  std::string plain = to_lower(trim(name));
  std::erase(plain, '/');
  return plain;
}

bool has_value(const nettrace::Value& field, std::string_view wanted) {
  return std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, std::string>) {
          return value == wanted;
        } else {
          return fmt::format("{}", value) == to_lower(trim(wanted));
        }
      },
      field.scalar);
}

}  // namespace

Result<StoppingEvent> StoppingEvent::parse(const StoppingFlags& flags) {
  StoppingEvent stop;
  stop.provider_ = to_lower(trim(flags.provider));
  stop.event_ = comparable_name(flags.event);
  if (stop.provider_.empty() && !stop.event_.empty())
    return fail_usage("--stopping-event-event-name needs --stopping-event-provider-name");
  if (flags.payload_filter.empty()) return stop;
  if (stop.event_.empty())
    return fail_usage("--stopping-event-payload-filter needs --stopping-event-event-name");
  for (const std::string_view pair : split(flags.payload_filter, ',')) {
    std::string_view value = pair;
    const std::string_view name = trim(take_until(value, ':'));
    if (name.empty() || !pair.contains(':'))
      return fail_usage("--stopping-event-payload-filter takes NAME:VALUE, with commas between, not '{}'",
                        pair);
    stop.filter_.emplace_back(name, value);
  }
  return stop;
}

std::optional<std::vector<nettrace::Field>> StoppingEvent::fields_if_meant(const nettrace::EventType& type) {
  if (provider_.empty() || to_lower(type.provider) != provider_) return std::nullopt;
  nettrace::EventType named = described(type, pointer_size_);
  if (!event_.empty() && comparable_name(named.name) != event_) return std::nullopt;
  for (auto& [name, value] : filter_) {
    const auto field =
        std::ranges::find(named.fields, to_lower(name), [](const auto& each) { return to_lower(each.name); });
    if (field != named.fields.end()) {
      name = field->name;
      continue;
    }
    std::string names;
    for (const nettrace::Field& each : named.fields) names.append(names.empty() ? "" : ", ") += each.name;
    mismatch_ = fmt::format("{} has no field {}, so it cannot stop the trace; it has {}", named.name, name,
                            names.empty() ? "none that is known" : names);
    return std::nullopt;
  }
  return std::move(named.fields);
}

void StoppingEvent::on_event(const nettrace::Event& event) {
  if (has_come_ || provider_.empty()) return;
  if (known_.size() > kMaxKnownTypes) known_.clear();
  const auto [entry, is_new] = known_.try_emplace(event.type->serial);
  auto& fields = entry->second;
  if (is_new) fields = fields_if_meant(*event.type);
  if (!fields) return;
  const auto payload = nettrace::decode_payload(*fields, event.payload);
  has_come_ = std::ranges::all_of(filter_, [&](const auto& pair) {
    const nettrace::Value* field = payload ? payload->find(pair.first) : nullptr;
    return field != nullptr && field->shape == nettrace::Value::Shape::scalar &&
           has_value(*field, pair.second);
  });
}

}  // namespace hotprobe::dotnet::events
