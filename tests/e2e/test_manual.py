"""The manual says what the product does: its recipes run, and its commands, flags and links exist."""

import re

import pytest
from rig import incidents, manual, php, procfs, shop, tools
from rig.child import wait_until
from rig.load import Load
from rig.paced_load import PacedLoad

RECIPES = manual.sections(tools.ROOT / "docs/recipes.md")
SEARCH = "/products?search=blue+lamp"
# The shops' names, diagnoses and the headings of tables.
LANDMARK = re.compile(
    r"Shop\.[A-Z]\w+(?:\.\w+)*|\w+::\w+|^! [A-Za-z_ -]+|^[A-Z][a-z]+(?: [a-z]+)?(?=  |$)", re.M
)


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: str(page.relative_to(tools.ROOT)))
def test_links_lead_somewhere(page):
    for link in manual.links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in manual.sections(target), link


def test_each_documented_command_and_flag_exists(hotprobe):
    examples = [example for page in manual.PAGES for example in manual.examples(page.read_text())]
    assert len(examples) > 100
    helps = {name: hotprobe(name, "--help").stdout for name in {example.words[0] for example in examples}}
    for example in examples:
        name, *words = example.words
        for word in words[: words.index("--")] if "--" in words else words:
            if re.fullmatch(r"--?[a-z][\w-]*", word):
                assert re.search(rf"[ ,]{word}[ ,:\n]", helps[name].partition("Examples:")[0]), example.words


@pytest.fixture
def follow(hotprobe):
    """Runs a section's commands with the words of `ours` in place of the page's, for 3 s where it says 10.
    Each landmark that the page shows must be in the real output."""

    def run(text, ours, between=lambda: None):
        examples = list(manual.examples(text))
        assert examples
        for example in examples:
            replaced = [{"10s": ["3s"], **ours}.get(word, [word]) for word in example.words]
            result = hotprobe(*(word for words in replaced for word in words))
            for shown in LANDMARK.findall(example.output):
                assert shown in result.stdout, f"{example.words} does not show {shown}:\n{result.text}"
            between()

    return run


@pytest.fixture
def loaded_shop(cleanup):
    def start(path, connections, *arguments):
        started = cleanup.enter_context(shop.Shop(*arguments))
        cleanup.enter_context(Load(started.url + path, connections))
        return started

    return start


def work(target, seconds):
    goal = procfs.cpu_seconds(target.pid) + seconds
    wait_until(lambda: procfs.cpu_seconds(target.pid) >= goal, "the shop to work")
    return target.pid


@pytest.mark.full
def test_it_is_slow_and_you_do_not_know_why(follow):
    with incidents.dependencies() as env, incidents.running("dotnet", ["native-leak"], env) as pid:
        follow(RECIPES["it-is-slow-and-you-do-not-know-why"], {"4711": [pid]})


@pytest.mark.full
@pytest.mark.parametrize(
    "recipe, runtime, incident",
    [
        ("one-route-is-dear", "dotnet", "dear-helper"),
        ("a-query-or-an-http-call-is-slow-or-runs-for-each-row", "dotnet", "n-plus-one"),
        ("one-request-in-hundreds-is-slow", "dotnet", "rare-slow"),
        ("many-wait-for-one-lock", "dotnet", "lock-convoy"),
        ("net-requests-hang", "dotnet", "lost-semaphore"),
        ("it-throws-many-exceptions", "dotnet", "exceptions"),
        ("net-collects-too-often", "dotnet", "large-objects"),
        ("it-waits-for-a-core", "php", "cpu-quota"),
        ("php-runs-out-of-memory", "php", "memory-limit"),
    ],
)
def test_the_recipe_of_an_incident(follow, recipe, runtime, incident):
    with incidents.dependencies() as env, incidents.running(runtime, [incident], env) as pid:
        follow(RECIPES[recipe], {"4711": [pid]})


@pytest.mark.full
def test_a_process_is_at_100_cpu(follow, loaded_shop):
    follow(RECIPES["a-process-is-at-100-cpu"], {"4711": [work(loaded_shop(SEARCH, 4), 2)]})


@pytest.mark.full
def test_it_got_slower_after_a_deploy(follow, loaded_shop):
    old, new = loaded_shop(SEARCH, 2), loaded_shop(SEARCH, 2, "--release", "2")
    # Until then, most of their time is the JIT's.
    follow(RECIPES["it-got-slower-after-a-deploy"], {"4711": [work(old, 4)], "5120": [work(new, 4)]})


@pytest.mark.full
def test_the_thread_pool_starves(follow, loaded_shop):
    target = loaded_shop("/checkout", 500, "--incidents", "starvation")
    threads = len(procfs.thread_names(target.pid))
    wait_until(lambda: len(procfs.thread_names(target.pid)) > threads + 10, "the pool to grow")
    follow(RECIPES["the-thread-pool-starves"], {"4711": [target.pid]})


def test_fpm_workers_hang(follow, cleanup):
    pool = cleanup.enter_context(php.Fpm(tools.public(tools.ROOT / "examples/php-shop"), workers=5))
    for _ in range(5):
        cleanup.enter_context(pool.begin("/refund", "POST"))
    wait_until(lambda: all("poll" in procfs.read(pid, "wchan") for pid in pool.workers()), "them to hang")
    follow(RECIPES["fpm-workers-hang"], {"name/php-fpm": [pool.pid]})


@pytest.mark.full
def test_memory_grows(follow, cleanup):
    target = cleanup.enter_context(shop.Shop("--incidents", "growing-heap"))
    cleanup.enter_context(PacedLoad(f"{target.url}/basket", 100))
    follow(RECIPES["memory-grows"], {"4711": [work(target, 0.1)]}, between=lambda: work(target, 0.1))


@pytest.mark.full
def test_one_call_is_slow(follow, loaded_shop):
    follow(RECIPES["one-call-is-slow"], {"4711": [loaded_shop("/invoice", 1).pid]})


@pytest.mark.full
def test_start_up_is_slow(follow):
    program, *arguments = shop.command()
    follow(RECIPES["start-up-is-slow"], {"dotnet": [program], "Shop.dll": arguments})


@pytest.mark.full
def test_it_spiked_an_hour_ago(follow, hotprobe, loaded_shop, serve):
    server = serve()
    hotprobe(
        "record", work(loaded_shop(SEARCH, 4), 2), "-d", "2s", "--server", server.url, "--service", "Shop"
    )
    follow(RECIPES["it-spiked-an-hour-ago"], {"http://127.0.0.1:7070": [server.url], "50m": ["now"]})
