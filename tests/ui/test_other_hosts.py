"""Serve beyond loopback, inside a network namespace that has no way in or out."""

import shutil
import subprocess
import sys

import pytest

from evaldeco.records.labels import LABELS_FILE

ADDRESS = "192.0.2.1"  # It is reserved for examples.
NETWORK = f'ip link set lo up && ip address add {ADDRESS}/32 dev lo && exec "$@"'
IN_A_NAMESPACE = ["unshare", "--map-root-user", "--net", "sh", "-c", NETWORK, "sh"]

VISITS = """
    import re, subprocess, sys
    from urllib.error import HTTPError
    from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

    def browser():
        opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())

        def visit(url, body=None, **headers):
            try:
                return opener.open(Request(url, body, headers), timeout=60)
            except HTTPError as refusal:
                return refusal

        return visit

    command = [sys.executable, "-m", "evaldeco", "ui", "--host", sys.argv[1]]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        printed = re.search(r"http://\\S+", server.stderr.readline())[0]
        site, _, token = printed.partition("/?token=")
        assert site == f"http://{sys.argv[1]}:3939" and len(token) >= 32, printed
        stranger, owner, review = browser(), browser(), f"{site}/review/latest?row=0"
        for url in (site, review, f"{site}/static/live.js", f"{site}/?token={token[:-1]}"):
            assert stranger(url).status == 403, url
        assert stranger(review, b"verdict=fail", Origin=site).status == 403

        welcome = owner(printed)
        assert welcome.url == f"{site}/" and b"totals" in welcome.read()
        assert owner(review, b"verdict=fail", Origin="http://site.example").status == 403
        assert owner(review, b"verdict=pass", Origin=site).status == 200
    finally:
        server.terminate()
        server.wait()
"""


def test_on_another_address_only_the_holder_of_the_token_reads_and_labels(shop, project):
    if not shutil.which("unshare") or subprocess.run([*IN_A_NAMESPACE, "true"]).returncode:
        pytest.skip("needs unshare, ip, and the right to make a network namespace")
    shutil.copytree(shop.db.parent, project.db.parent)
    command = [*IN_A_NAMESPACE, sys.executable, project.write("visits.py", VISITS), ADDRESS]
    subprocess.run(command, cwd=project.root, env=project.env, check=True, timeout=180)
    [label] = project.lines(LABELS_FILE)
    assert '"verdict":"pass"' in label
