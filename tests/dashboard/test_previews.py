"""The plain drawings that stand in for the charts until plotly has started."""

import pytest
from playwright.sync_api import expect

from support.dashboards import MARKUP, spark_log, training_log
from support.runs import fixture_run, load_text

# For each chart that has some of the marks: their outline in plotly's drawing, and in a preview laid over it.
OUTLINES = """([drawn, previewed]) => [...document.querySelectorAll('#timeline .plot')].flatMap((plot) => {
  const outline = (selector, origin) => {
    const boxes = [...plot.querySelectorAll(selector)].map((mark) => mark.getBoundingClientRect());
    const edge = (pick, side, from) => pick(...boxes.map((box) => box[side])) - origin.getBoundingClientRect()[from];
    return [edge(Math.min, 'left', 'left'), edge(Math.max, 'right', 'left'), edge(Math.min, 'top', 'top'), edge(Math.max, 'bottom', 'top')];
  };
  const preview = previewOf(plot.chart, currentLayout(plot));
  if (!preview?.querySelector(previewed)) return [];
  plot.append(preview);
  const pair = [outline(drawn, plot.querySelector('.main-svg')), outline(`.preview ${previewed}`, preview)];
  preview.remove();
  return [pair];
})"""


@pytest.fixture
def open_without_plotly(browser, tmp_path):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda message: errors.append(message.text))

    def open_(run):
        text = run.report(tmp_path / "run.html").read_text()
        page.set_content(text[: text.rindex("<script>/**")])
        assert page.evaluate("() => window.Plotly") is None
        return page

    yield open_
    page.close()
    assert errors == []


def test_previews_put_the_marks_where_plotly_does_and_then_give_way(open_page):
    page = open_page(fixture_run("spark-3.5.10-executor-oom", "*.log"))
    assert page.locator(".preview").count() == 0
    bars, curves = (page.evaluate(OUTLINES, pair) for pair in ([".bars .point path", ".bars"], [".js-line", ".curve"]))
    assert (len(bars), len(curves)) == (2, 2)
    for drawn, previewed in bars + curves:
        assert previewed == pytest.approx(drawn, abs=2)


def test_a_large_run_shows_its_timeline_before_plotly_has_started(open_without_plotly):
    page = open_without_plotly(load_text(spark_log([[1, 2, 3, 4]] * 800)))
    for title in ("Jobs and stages", "Tasks", "Busy cores"):
        expect(page.get_by_role("img", name=title, exact=True).locator(".bars, .curve").first).to_be_visible()
    expect(page.get_by_role("img", name="Tasks", exact=True)).to_contain_text("10:30")


@pytest.mark.parametrize("losses", [[3, 2, 1], [1, 1, 1], [0.5], [1, 1e9, float("nan")], [2, -1, 0]], ids=str)
def test_a_loss_curve_is_previewed_whatever_its_values(open_without_plotly, losses):
    page = open_without_plotly(load_text(training_log([losses])))
    expect(page.locator("#training .preview .symbol")).to_have_count(sum(loss == loss for loss in losses))


def test_log_text_stays_text_in_a_preview(open_without_plotly):
    page = open_without_plotly(load_text(spark_log([[1]], site=lambda _: f"{MARKUP} at a.py:1")))
    expect(page.get_by_role("img", name="Jobs and stages")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
