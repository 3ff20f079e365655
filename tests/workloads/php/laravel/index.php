<?php

// Laravel's router, as Debian has it. Each route runs a function that no other does.

use Illuminate\Container\Container;
use Illuminate\Events\Dispatcher;
use Illuminate\Http\Request;
use Illuminate\Routing\Router;

require '/usr/share/php/Illuminate/Events/autoload.php';
require '/usr/share/php/Illuminate/Routing/autoload.php';
require __DIR__ . '/../route_work.php';

work_for_all();
$router = new Router(new Dispatcher(), new Container());
$router->get('users/search', fn () => work_for_search());
$router->get('users/{name}', fn () => work_for_user());
$router->get('files/{year}/{name}.pdf', fn () => work_for_file());
$router->get('hang/{name}', fn () => sleep(60));
$router->dispatch(Request::capture())->send();
