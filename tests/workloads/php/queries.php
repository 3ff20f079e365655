<?php

// Makes one kind of slow call again and again. Its arguments are that kind and the address of a server.

const NUMBERS = 'with recursive n(i) as (select 1 union all select i + 1 from n where i < 500000) ';

function ask(string $kind, string $server): void
{
    $url = "http://ann:hunter2@$server/orders/1234?token=hunter2";
    switch ($kind) {
        case 'sqlite':
            (new PDO('sqlite::memory:'))->prepare(NUMBERS . "select sum(i), 'hunter2' from n")->execute();
            break;
        case 'pdo':
            (new PDO("pgsql:host=$server;user=shop;dbname=postgres"))->query("select pg_sleep(1), 'hunter2'");
            break;
        case 'pgsql':
            pg_query_params(pg_connect("host=$server user=shop dbname=postgres"), 'select pg_sleep($1)', [1]);
            break;
        case 'mysqli':
            (new mysqli(null, 'root', '', '', 0, $server))->query('select sleep(1) where 1 <> "hunter2"');
            break;
        case 'pgsql-prepared':
            $connection = pg_connect("host=$server user=shop dbname=postgres", PGSQL_CONNECT_FORCE_NEW);
            pg_prepare($connection, 'nap', 'select pg_sleep($1)');
            pg_execute($connection, 'nap', [1]);
            break;
        case 'mysqli-prepared':
            $connection = new mysqli(null, 'root', '', '', 0, $server);
            $connection->prepare('select sleep(?)')->execute([1]);
            break;
        case 'mysqli-doctrine':
        case 'pgsql-doctrine':
            require_once '/usr/share/php/Doctrine/DBAL/autoload.php';
            [$sleep, $options] = $kind === 'pgsql-doctrine'
                ? ['pg_sleep', ['driver' => 'pgsql', 'host' => $server, 'user' => 'shop', 'dbname' => 'postgres']]
                : ['sleep', ['driver' => 'mysqli', 'unix_socket' => $server, 'user' => 'root']];
            Doctrine\DBAL\DriverManager::getConnection($options)->fetchOne("select $sleep(?), 'hunter2'", [1]);
            break;
        case 'body':
            stream_get_contents(fopen($url, 'r'));
            break;
        case 'symfony':
            require_once '/usr/share/php/Symfony/Component/HttpClient/autoload.php';
            $client = new Symfony\Component\HttpClient\CurlHttpClient(['no_proxy' => '*']);
            [$order, $stock] = [$client->request('GET', $url), $client->request('GET', "http://$server/stock")];
            $order->getContent() . $stock->getContent();
            break;
        case 'stream':
            file_get_contents($url);
            break;
        case 'curl':
            $handle = curl_init($url);
            curl_setopt_array($handle, [CURLOPT_REFERER => 'http://elsewhere/', CURLOPT_PROXY => '']);
            curl_exec($handle);
            break;
        case 'impatient':
            $handle = curl_init($url);
            curl_setopt_array($handle, [CURLOPT_TIMEOUT_MS => 50, CURLOPT_PROXY => '']);
            curl_exec($handle);
            break;
        case 'guzzle':
            require_once '/usr/share/php/GuzzleHttp/autoload.php';
            (new GuzzleHttp\Client(['curl' => [CURLOPT_PROXY => '']]))->post($url);
            break;
        case 'redis':
            $redis = new Redis();
            $redis->connect($server);
            $redis->blPop(['hunter2'], 1);
            break;
    }
}

echo "ready\n";
while (true) {
    ask($argv[1], $argv[2]);
}
