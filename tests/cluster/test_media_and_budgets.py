"""Images come back from workers whole, and a budget holds across them."""

from evaldeco import load_run


def test_workers_return_images_and_keep_to_the_budget(project):
    project.write(
        "draw.eval.py",
        """
        from evaldeco import eval_case, record_usage, simulated_user

        def is_png(output):
            return output.startswith(b"\\x89PNG")

        @eval_case(data=[{"input": n} for n in range(50)], scorers=[is_png], concurrency=4)
        def draw(n):
            with simulated_user():
                record_usage(model="user", cost=0.5)
            record_usage(model="painter", cost=0.5)
            return b"\\x89PNG\\r\\n\\x1a\\n" + bytes([n]) * 2_000_000
        """,
    )
    run = project.json("run", "--workers", 2, "--budget", 5, "--json", exit=2)
    assert 5 <= run["budget"]["paid"] == run["evals"][0]["total_tests"] < 5 + 4
    row = load_run(db=project.db).evals[0].results[1]
    assert row.output[8:] == bytes([row.input]) * 2_000_000
