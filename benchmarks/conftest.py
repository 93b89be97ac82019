def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("first calls, which compile")
    for run in config._benchmarksession.benchmarks:
        if (seconds := run.extra_info.get("first_call_seconds", 0)) > 0.2:
            terminalreporter.line(f"{run.name}: {seconds:.1f} s")
