// `dump` for PHP.
#pragma once

#include "capture/subject.h"
#include "php/dump.h"

namespace hotprobe::cli {

Result<> dump_php(const capture::Subject& subject, php::DumpOptions options, std::span<const std::string> own,
                  bool json);

}  // namespace hotprobe::cli
