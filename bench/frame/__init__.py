"""What benchmarks share. Each is a file in bench/ with `def run(options: Options) -> Iterator[Row]`."""
