#include "runtime/checkup.h"

#include <algorithm>

#include "runtime/sources.h"

namespace hotprobe::runtime {

bool Checkup::ok() const {
  return std::ranges::count(checks, Check::Status::failed, &Check::status) == 0;
}

void Checkup::pass(std::string name, std::string detail) {
  checks.push_back({std::move(name), Check::Status::ok, std::move(detail)});
}

bool Checkup::need(std::string name, const Result<std::string>& detail) {
  if (detail) {
    pass(std::move(name), *detail);
    return true;
  }
  checks.push_back({std::move(name), Check::Status::failed, detail.error().message, detail.error().fix});
  if (!obstacle || !another_engine_may_help(detail.error())) obstacle = detail.error();
  return false;
}

bool Checkup::need(std::string name, const Result<>& result, const std::string& detail) {
  return need(std::move(name), result ? Result<std::string>(detail) : Failure(result.error()));
}

}  // namespace hotprobe::runtime
