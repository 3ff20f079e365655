// The command of a session: another hotprobe, with pipes or a terminal.
#pragma once

#include <memory>
#include <optional>

#include "kube/node/session.h"
#include "kube/subprocess.h"

namespace hotprobe::kube::node {

class Worker {
 public:
  static Result<std::unique_ptr<Worker>> start(const SessionOptions& options, pid_t target);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Asks it to stop, and kills it if it does not.
  ~Worker();

  void type(std::string_view bytes);
  void resize(std::string_view window) const;
  void stop();
  // None while it runs.
  std::optional<int> status();

  // These do not block.
  Fd output;
  Fd messages;
  Fd file;

 private:
  Worker() = default;
  Result<std::string> open_file(const std::string& extension);

  ChildProcess process_;
  bool stopping_ = false;
  Fd input_;
  Fd file_writer_;
  std::string file_link_;
};

}  // namespace hotprobe::kube::node
