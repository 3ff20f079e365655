// What `ps` prints.
#pragma once

#include <map>
#include "runtime/subject.h"
#include "views/page.h"

namespace hotprobe::views {

class ProcessList {
 public:
  explicit ProcessList(bool json) : json_(json) {}

  void add(const runtime::Subject& subject);
  bool empty() const { return rows_.empty(); }
  Result<> print();

 private:
  bool json_;
  std::string entries_;
  std::map<pid_t, std::vector<Cell>> rows_;
  std::map<pid_t, std::vector<pid_t>> workers_;  // by master
};

}  // namespace hotprobe::views
