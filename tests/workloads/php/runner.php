<?php
// A queue runner. Its workers load their jobs after the fork, so different functions get the same addresses.
//   tree: a manager and its two workers stay, and a script that is run as a program sleeps beside them
//   churn: one worker after another does a job of 20 ms of CPU time

function fork(callable $work): int
{
    $pid = pcntl_fork();
    if ($pid === 0) {
        $work();
        exit(0);
    }
    return $pid;
}

function cpu_seconds(): float
{
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

function work_on(string $job, float $cpuSeconds): void
{
    eval("function $job(): void { for (\$i = 0; \$i < 100000; \$i++); }");
    for ($end = cpu_seconds() + $cpuSeconds; cpu_seconds() < $end;) {
        $job();
    }
}

function manage(): void
{
    fork(fn() => work_on('job_aaa', 600));
    fork(fn() => work_on('job_bbb', 600));
    pcntl_wait($status);
}

if ($argv[1] === 'tree') {
    fork('manage');
    $other = proc_open([PHP_BINARY, '-n', '-r', 'sleep(600);'], [], $pipes);
    echo "ready\n";
    pcntl_wait($status);
} else {
    echo "ready\n";
    while (pcntl_waitpid(fork(fn() => work_on('job_short', 0.02)), $status) > 0) {
        echo "done\n";
    }
}
