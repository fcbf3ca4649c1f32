def test_saving_a_label_starts_no_run(bench):
    # A subprocess makes every file count, and a listing makes each new name count.
    bench.task("shell('pass'), os.listdir('.')")
    bench.start()
    bench.rests_at(1)
    bench.project.cli("label", "latest", 1, "pass")
    assert not bench.rests_at(1).pending
    bench.write("notes.txt", "Another file does start one.")
    bench.rests_at(2)
