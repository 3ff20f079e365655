// What a PHP process, or each worker of a pool, is doing right now.
#pragma once

#include "php/request.h"
#include "runtime/dump.h"

namespace hotprobe::php {

using runtime::Dump;
using runtime::DumpFrame;
using runtime::DumpOptions;
using runtime::Saturation;
using runtime::ThreadDump;

Result<Dump> take_dump(const target::Process& process, const Runtime& runtime, bool is_master,
                       DumpOptions options);

std::vector<std::vector<ThreadDump>> group_by_stack(std::vector<ThreadDump> threads);

// Puts each run of PHP frames on top of the execute_ex that runs it.
std::vector<DumpFrame> interleave(std::span<const profile::Frame> native, std::vector<DumpFrame> script);

// The pools in which at least nine of ten workers are busy.
std::vector<Saturation> find_saturation(const Dump& dump);

}  // namespace hotprobe::php
