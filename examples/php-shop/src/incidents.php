<?php

// The switches of SHOP_INCIDENTS=NAME,NAME.
function has_incident(string $name): bool
{
    return in_array($name, explode(',', (string) getenv('SHOP_INCIDENTS')), true);
}
