#include "device/android_changes.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace hotprobe::device {
namespace {

const char* word_for(Direction direction) {
  return direction == Direction::forward ? "forward" : "reverse";
}

Direction direction_of(const Change& change) {
  return change.kind == Change::Kind::forward ? Direction::forward : Direction::reverse;
}

// The command that a user would type.
std::string undoing_of(const Change& change) {
  if (change.kind == Change::Kind::property)
    return fmt::format("adb shell \"setprop {} {}\"", change.subject, shell_word(change.before));
  return fmt::format("adb {} --remove tcp:{}", word_for(direction_of(change)), change.subject);
}

Result<std::optional<PortForward>> find_forward(const Adb& adb, Direction direction, uint16_t from) {
  HP_TRY(const std::vector<PortForward> forwards, adb.forwards(direction));
  const auto found = std::ranges::find(forwards, from, &PortForward::from);
  return found == forwards.end() ? std::nullopt : std::optional(*found);
}

Result<> undo(const Adb& adb, const Change& change, const Observer& observer, std::string_view heading) {
  if (change.kind == Change::Kind::property) {
    HP_TRY(const std::string now, adb.property(change.subject));
    if (now != change.ours || now == change.before) return {};
    HP_CHECK(adb.set_property(change.subject, change.before));
  } else {
    const uint16_t from = parse_number<uint16_t>(change.subject).value_or(0);
    HP_TRY(const auto now, find_forward(adb, direction_of(change), from));
    if (!now || std::to_string(now->to) != change.ours) return {};
    // After a kill nobody listens. The runtimes fall quiet once somebody does, within their 500 ms of retry.
    const Result<TcpListener> stand_by = change.kind == Change::Kind::reverse
                                             ? listen_tcp({.port = now->to})
                                             : fail("the device does not call");
    if (stand_by) sleep_ns(kSecond);
    HP_CHECK(adb.remove_forward(direction_of(change), from));
  }
  observer.step(fmt::format("{}: {}", heading, undoing_of(change)));
  return {};
}

}  // namespace

Result<std::unique_ptr<AndroidChanges>> AndroidChanges::begin(const Adb& adb, const Observer& observer) {
  bool found_leftovers = false;
  for (ChangeNote& note : ChangeNote::find(adb.serial())) {
    if (!note.abandoned()) continue;
    for (const Change& change : note.changes()) {
      HP_CHECK(undo(adb, change, observer, "Putting back what an earlier run left"));
      found_leftovers = true;
    }
    note.remove();
  }
  HP_TRY(ChangeNote note, ChangeNote::create(adb.serial()));
  return std::make_unique<AndroidChanges>(adb, std::move(note), observer, found_leftovers);
}

AndroidChanges::AndroidChanges(Adb adb, ChangeNote note, Observer observer, bool found_leftovers)
    : adb_(std::move(adb)),
      note_(std::move(note)),
      observer_(std::move(observer)),
      found_leftovers_(found_leftovers) {}

AndroidChanges::~AndroidChanges() {
  bool all_undone = true;
  for (const Change& change : made_) {
    const Result<> undone = undo(adb_, change, observer_, "Putting back");
    if (undone) continue;
    all_undone = false;
    if (change.kind != Change::Kind::property && !adb_.check_present()) continue;  // it went with the cable
    observer_.warning(fmt::format("{}, so a change stays until the next run on it, or until: {}",
                                  undone.error().message, undoing_of(change)));
  }
  if (all_undone) note_.remove();
}

Result<> AndroidChanges::set_property(const std::string& name, const std::string& value) {
  Change change{Change::Kind::property, name, value};
  HP_TRY(change.before, adb_.property(name));
  // The value of a run that is still going is not the one to go back to.
  for (const ChangeNote& note : ChangeNote::find(adb_.serial())) {
    for (const Change& other : note.changes()) {
      if (other.subject == name && other.ours == change.before) change.before = other.before;
    }
  }
  HP_CHECK(note_.add(change));
  made_.push_back(change);
  observer_.step(
      fmt::format("Setting the diagnostics property: adb shell setprop {} {}", name, shell_word(value)));
  return adb_.set_property(name, value);
}

void AndroidChanges::restore_properties() {
  std::erase_if(made_, [&](const Change& change) {
    return change.kind == Change::Kind::property && undo(adb_, change, observer_, "Putting back");
  });
}

Result<> AndroidChanges::ensure(const Needed& needed) {
  const auto [direction, from, to] = needed;
  HP_TRY(const auto existing, find_forward(adb_, direction, from));
  if (existing && existing->to == to) return {};
  if (existing) {
    return fail_with_fix(
        fmt::format("port {} of {} is forwarded elsewhere already", from,
                    direction == Direction::forward ? "this machine" : "device " + adb_.serial()),
        fmt::format("if nothing uses it, run `adb {} --remove tcp:{}`", word_for(direction), from));
  }
  const Change change{direction == Direction::forward ? Change::Kind::forward : Change::Kind::reverse,
                      std::to_string(from), std::to_string(to)};
  if (std::ranges::find(made_, change) == made_.end()) {
    HP_CHECK(note_.add(change));
    made_.push_back(change);
  }
  if (const Result<> added = adb_.add_forward(direction, from, to); !added)
    return wrap(added.error(), fmt::format("cannot forward port {}", from));
  observer_.step(fmt::format("Forwarding the port: adb {} tcp:{} tcp:{}", word_for(direction), from, to));
  return {};
}

Result<TcpListener> AndroidChanges::listen_behind(uint16_t device_port, TcpAddress host) {
  HP_TRY(const auto existing, find_forward(adb_, Direction::reverse, device_port));
  const bool adopts = existing && host.port == 0;
  if (adopts) host.port = existing->to;
  Result<TcpListener> listener = listen_tcp(host);
  if (!listener && adopts && listener.error().error_number == EADDRINUSE) {
    return fail_with_fix(fmt::format("port {} of device {} is forwarded to {}, where another program listens",
                                     device_port, adb_.serial(), host.text()),
                         "stop that router or capture, or go through it with --diagnostic-port PATH,connect");
  }
  if (!listener) return listener;
  needed_.push_back({Direction::reverse, device_port, listener->address.port});
  HP_CHECK(ensure(needed_.back()));
  return listener;
}

Result<TcpAddress> AndroidChanges::forward_to(uint16_t device_port, TcpAddress host) {
  if (host.port == 0) {
    // adb could choose, but the change must be noted before it is made.
    HP_TRY(const TcpListener free_port, listen_tcp(host));
    host.port = free_port.address.port;
  }
  needed_.push_back({Direction::forward, host.port, device_port});
  HP_CHECK(ensure(needed_.back()));
  return host;
}

void AndroidChanges::renew_forwards() {
  const Result<> present = adb_.check_present();
  if (std::exchange(unplugged_, !present) != !present) {
    present ? observer_.step(fmt::format("Device {} is back", adb_.serial()))
            : observer_.warning(present.error().message + "; waiting for it");
  }
  if (!present) return;
  for (const Needed& needed : needed_) {
    if (const Result<> renewed = ensure(needed); !renewed) observer_.detail(renewed.error().message);
  }
}

}  // namespace hotprobe::device
