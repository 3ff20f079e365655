<?php

// A Laravel application in one file, on Debian's framework.

use Illuminate\Config\Repository;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Database\Eloquent\Model;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Bootstrap;
use Illuminate\Foundation\Exceptions\Handler;
use Illuminate\Foundation\Http\Kernel;
use Illuminate\Support\Facades\Facade;

require '/usr/share/php/Illuminate/autoload.php';

class Product extends Model
{
    public $timestamps = false;
}

class ShopKernel extends Kernel
{
    protected $bootstrappers = [Bootstrap\BootProviders::class];
}

$app = new Application(__DIR__);
Facade::setFacadeApplication($app);
$app['env'] = 'production';
$postgres = ['driver' => 'pgsql', 'host' => getenv('POSTGRES'), 'username' => 'shop', 'database' => 'postgres'];
$app->instance('config', new Repository([
    'database' => ['default' => 'pgsql', 'connections' => ['pgsql' => $postgres]],
    'queue' => ['default' => 'jobs', 'connections' => [
        'jobs' => ['driver' => 'database', 'table' => 'jobs', 'queue' => 'default'],
    ]],
    'logging' => ['default' => 'errors', 'channels' => ['errors' => ['driver' => 'errorlog']]],
]));
$app->singleton(ExceptionHandler::class, Handler::class);
foreach (['Filesystem', 'Database', 'Bus', 'Queue'] as $part) {
    $app->register("Illuminate\\$part\\{$part}ServiceProvider");
}
return $app;
