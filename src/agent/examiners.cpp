#include "agent/examiners.h"

#include <unistd.h>

#include <utility>

#include "agent/log.h"
#include "target/journal.h"

namespace hotprobe::agent {
namespace {

constexpr int64_t kSlowNs = 500 * kMillisecond;
constexpr int64_t kHungNs = 20 * kSecond;
constexpr size_t kMaxExaminers = 8;

// No Found for another kind of process.
using Examined = std::variant<std::optional<Found>, Error>;

Result<std::optional<Found>> read_answer(Examined answer, pid_t pid) {
  if (const auto* error = std::get_if<Error>(&answer))
    return Failure(Error{.message = valid_utf8(with_fix(*error)), .error_number = error->error_number});
  auto& found = std::get<std::optional<Found>>(answer);
  if (!found || found->pid != pid) return std::nullopt;
  boost::pfr::for_each_field(*found, []<typename Field>(Field& field) {
    if constexpr (std::is_same_v<Field, std::string>) field = valid_utf8(field);
  });
  return found;
}

Examined answer_for(runtime::Drivers drivers, pid_t pid) {
  // The agent asks about itself once, at its start.
  if (pid == getppid()) {
    if (const auto agent = target::Process::open(pid)) target::Journal::remove_leftovers(*agent);
    return std::nullopt;
  }
  const auto found = examine_process(drivers, pid);
  return found ? Examined(*found) : found.error();
}

}  // namespace

void Examiners::ask(pid_t pid) {
  if (unanswered_.insert(pid).second) return queue_.push_back(pid);
  for (Examiner& examiner : examiners_) {
    if (examiner.pid == pid) examiner.asked_again = true;
  }
}

std::deque<pid_t> Examiners::take_back_questions() {
  for (const pid_t pid : queue_) unanswered_.erase(pid);
  return std::exchange(queue_, {});
}

std::vector<Examiners::Answer> Examiners::advance() {
  std::vector<Answer> answers;
  for (auto next = examiners_.begin(); next != examiners_.end();) {
    const auto examiner = next++;
    if (!collect(*examiner, answers)) examiners_.erase(examiner);
  }
  ask_next(answers);
  for (const Answer& answer : answers) unanswered_.erase(answer.pid);
  for (const pid_t pid : std::exchange(outdated_, {})) ask(pid);
  return answers;
}

bool Examiners::collect(Examiner& examiner, std::vector<Answer>& answers) {
  const auto message = examiner.child.link().receive<Examined>();
  const pid_t pid = examiner.pid;
  if (pid == 0) return message.has_value();
  if (!message) {
    answers.push_back({pid, fail("the child that looked at it {}", examiner.child.describe_end())});
    return false;
  }
  if (*message) {
    answers.push_back({pid, read_answer(**message, pid)});
    if (std::exchange(examiner.asked_again, false)) outdated_.push_back(pid);
    examiner.pid = 0;
    return &examiner == &examiners_.back();
  }
  const bool crowded = examiners_.size() > kMaxExaminers && &examiner == &examiners_.front();
  if (monotonic_ns() - examiner.asked_ns < kHungNs && !crowded) return true;
  answers.push_back({pid, fail("reading its memory or files hangs")});
  return false;
}

void Examiners::ask_next(std::vector<Answer>& answers) {
  const bool occupied = !examiners_.empty() && examiners_.back().pid != 0;
  if (queue_.empty() || (occupied && monotonic_ns() - examiners_.back().asked_ns < kSlowNs)) return;
  const pid_t pid = queue_.front();
  queue_.pop_front();
  if (examiners_.empty() || occupied) {
    auto child = Child::start("examiner");
    if (!child) return answers.push_back({pid, Failure(child.error())});
    examiners_.push_back({std::move(*child)});
  }
  Examiner& examiner = examiners_.back();
  examiner.pid = pid;
  examiner.asked_ns = monotonic_ns();
  // If it has died, its link says so next.
  std::ignore = examiner.child.link().send(pid, 0);
}

std::vector<int> Examiners::fds() const {
  std::vector<int> fds;
  fds.reserve(examiners_.size());
  for (const Examiner& examiner : examiners_) fds.push_back(examiner.child.fd());
  return fds;
}

Result<> run_examiner(runtime::Drivers drivers) {
  HP_TRY(Link link, become_child("hotprobe-scan"));
  while (const auto pid = link.await<pid_t>()) {
    if (!link.send(answer_for(drivers, *pid), kHungNs)) break;
    release_memory();
  }
  return {};
}

}  // namespace hotprobe::agent
