// `dump` for PHP.
#pragma once

#include "capture/subject.h"
#include "php/dump.h"

namespace hotprobe::cli {

Result<> dump_php(const capture::Subject& subject, php::DumpOptions options, bool json);

}  // namespace hotprobe::cli
