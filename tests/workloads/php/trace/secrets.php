<?php

// Passes secrets around as programs do. Each begins with "hunter"; with "stay" it sleeps inside login().

function handle(string $user, string $input): string
{
    note("checking $user with $input");
    return login($user, $input, 987654);
}

function login(string $user, string $password, int $pin): string
{
    if (in_array('stay', $GLOBALS['argv'])) {
        $options = ['db' => ['api_key' => 'hunter-five']];
        stay($options, 'hunter-five', 'pgsql://shop:hunter-three@db/shop', 'hunter-three', $pin);
    }
    note($pin);
    return "$user:$password";
}

function stay(array $options, string $first, string $url, string $second, int $number): void
{
    echo "ready\n";
    sleep(600);
}

function unlock(
    #[\SensitiveParameter]
    string $words
): void {
    throw new RuntimeException("wrong: $words");
}

function configure(array $options): void
{
    note($options['db']['api_key']);
    note($options['db']['host']);
}

function note(...$values): void
{
}

handle('ann', "hunter\"one\n");
try {
    unlock('hunter-two');
} catch (RuntimeException $exception) {
}
note('pgsql://shop:hunter-three@db/shop', 'hunter-three');
note(str_repeat('.', 112) . 'hunter-three');
putenv('DB_PASSWORD=hunter-four');
note(getenv('DB_PASSWORD'));
configure(['db' => ['host' => 'db.internal', 'api_key' => 'hunter-five']]);
