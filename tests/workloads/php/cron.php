<?php
// Uses 0.1 s of CPU time in a function that is named after its first argument, and exits with the second.

function cpu_seconds(): float
{
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

eval("function run_$argv[1](): void { for (\$i = 0; \$i < 100000; \$i++); }");
for ($end = cpu_seconds() + 0.1; cpu_seconds() < $end;) {
    "run_$argv[1]"();
}
exit((int) ($argv[2] ?? 0));
