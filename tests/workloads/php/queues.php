<?php

// The real queue workers of Laravel and Symfony, with a list in place of a broker. Each line of the input is a job,
// and says how many milliseconds it takes.

use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Queue\Jobs\SyncJob;
use Illuminate\Queue\SyncQueue;
use Illuminate\Queue\WorkerOptions;
use Symfony\Component\Messenger;

class SendInvoice
{
    public function __construct(private int $milliseconds)
    {
    }

    public function handle(): void
    {
        usleep($this->milliseconds * 1000);
    }
}

function next_job(): ?SendInvoice
{
    stream_set_blocking(STDIN, false);
    $line = fgets(STDIN);
    return $line === false ? null : new SendInvoice((int) $line);
}

function run_laravel(): void
{
    $app = require __DIR__ . '/laravel_shop/app.php';
    $queue = new class extends SyncQueue {
        public function pop($queue = null): ?SyncJob
        {
            $job = next_job();
            return $job ? $this->resolveJob($this->createPayload($job, $queue), $queue) : null;
        }
    };
    $app['config']['queue.connections.lines'] = ['driver' => 'lines'];
    $app['queue']->addConnector('lines', fn () => new class ($queue) {
        public function __construct(private SyncQueue $queue)
        {
        }

        public function connect(): SyncQueue
        {
            return $this->queue;
        }
    });
    $worker = new Illuminate\Queue\Worker($app['queue'], $app['events'], $app[ExceptionHandler::class], fn () => false);
    $worker->daemon('lines', 'default', new WorkerOptions(sleep: 0.05));
}

function run_symfony(): void
{
    require '/usr/share/php/Symfony/Component/Messenger/autoload.php';
    $transport = new class extends Messenger\Transport\InMemoryTransport {
        public function get(): iterable
        {
            $job = next_job();
            return $job ? [$this->send(new Messenger\Envelope($job))] : [];
        }
    };
    $handlers = new Messenger\Handler\HandlersLocator([SendInvoice::class => [fn ($job) => $job->handle()]]);
    $bus = new Messenger\MessageBus([new Messenger\Middleware\HandleMessageMiddleware($handlers)]);
    (new Messenger\Worker(['lines' => $transport], $bus))->run(['sleep' => 50_000]);
}

echo "ready\n";
$argv[1] === 'laravel' ? run_laravel() : run_symfony();
