import json
import os
import re
import shutil
import subprocess

import pytest
from report.reports import FALSE, SGD, VALUES, checked, report

from verify.report.documents import render

CHROMIUM = shutil.which("chromium")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# The report allows no script, so a page around it does the measuring, in a wide frame and a narrow one.
FRAMES = """
<iframe src="report.html" width="1100"></iframe><iframe src="report.html" width="360"></iframe>
<script>
onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    const box = selector => page.querySelector(selector).getBoundingClientRect();
    return {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      stacked: box("mfrac > :first-child").bottom <= box("mfrac > :last-child").top,
      plot: box("svg").width,
    };
  });
  document.body.textContent = "seen" + JSON.stringify(seen);
};
</script>
"""


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_the_report_is_typeset_and_fits_wide_and_narrow_windows(tmp_path):
    long = f'title "{"W" * 80}"\nlet wide = {" + ".join(["gamma^2"] * 40)}\nnote bound place "Lemma 1"\n'
    page = render(report(checked(SGD + FALSE + long, VALUES)))[".html"]
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    (tmp_path / "frames.html").write_text(FRAMES, encoding="utf-8")
    command = [CHROMIUM, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    command.append((tmp_path / "frames.html").as_uri())
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    wide, narrow = json.loads(re.search(r"seen(\[.*\])", dom)[1])
    for seen in (wide, narrow):
        assert seen["overflow"] == 0
        assert seen["stacked"]
        assert 250 < seen["plot"] <= 360
