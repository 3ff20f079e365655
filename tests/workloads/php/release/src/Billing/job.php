<?php

return function (Closure $next): void {
    $next();
};
