#pragma once

#include <deque>
#include <list>
#include <set>

#include "agent/child.h"
#include "agent/found.h"

namespace hotprobe::agent {

// Finds out what processes are, through a child. Where that hangs on one process, it is left to it and a new
// child goes on with the others.
class Examiners {
 public:
  struct Answer {
    pid_t pid = 0;
    Result<std::optional<Found>> found;
  };

  void ask(pid_t pid);
  // Those that no child has been given yet.
  std::deque<pid_t> take_back_questions();
  // Does not wait.
  std::vector<Answer> advance();

  std::vector<int> fds() const;
  size_t unanswered() const { return unanswered_.size(); }
  bool is_busy() const { return !queue_.empty() || (!examiners_.empty() && examiners_.back().pid != 0); }

 private:
  struct Examiner {
    Child child;
    pid_t pid = 0;  // 0 while it has nothing to do
    int64_t asked_ns = 0;
    bool asked_again = false;  // the process has changed, perhaps after the examiner looked
  };
  // False once the examiner is of no more use.
  bool collect(Examiner& examiner, std::vector<Answer>& answers);
  void ask_next(std::vector<Answer>& answers);

  std::list<Examiner> examiners_;  // only the last gets new questions
  std::deque<pid_t> queue_;
  std::set<pid_t> unanswered_;
  std::vector<pid_t> outdated_;
};

// The child's side.
Result<> run_examiner(runtime::Drivers drivers);

}  // namespace hotprobe::agent
