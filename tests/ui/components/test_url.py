"""A request brings the browser's URL, which may not yet have what the visitor last chose."""

import pytest
from pages import answer, choose, visit
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg

from perflake.pipelines import services
from perflake.ui.queries.examples import EXAMPLES
from support import free_port

EXAMPLE = list(EXAMPLES)[1]


@pytest.mark.parametrize(
    ("view", "kind", "key", "chosen", "in_url"),
    [
        ("sql", "selectbox", "filter_relation", "serving.runs", {"relation": "serving.runs"}),
        ("serving", "number_input", "filter_min_speed", 50.0, {"min_speed": "50.0"}),
        ("sql", "text_area", "filter_q", "select 1", {"q": "select 1"}),
        ("sql", "selectbox", "example", EXAMPLE, {"q": EXAMPLES[EXAMPLE]}),
        ("sql", "selectbox", "filter_at", "1", {"at": "1"}),
    ],
    ids=["a choice", "a number", "a query", "an example", "a release"],
)
def test_a_request_with_the_earlier_url_undoes_no_choice(
    reference_copy, view, kind, key, chosen, in_url
):
    app = visit(reference_copy, view)
    earlier = dict(app.query_params)
    getattr(app, kind)(key=key).set_value(chosen).run()
    shown = answer(app)

    app.query_params = earlier
    assert not app.run().exception
    assert answer(app) == shown
    assert in_url.items() <= app.query_params.items()


def test_a_cleared_filter_and_the_newest_release_leave_the_url(reference_copy):
    app = visit(reference_copy, "serving", min_speed=50, at=1)
    earlier = dict(app.query_params)
    app.number_input(key="filter_min_speed").set_value(None)
    app.selectbox(key="filter_at").set_value("newest").run()

    app.query_params = earlier
    assert not app.run().exception
    assert not {"min_speed", "at"} & set(app.query_params)


class Link:
    """The page's socket, on which the timer's requests can overtake the visitor's."""

    def __init__(self, page):
        self.page, self.held, self.ticks = page, None, 0
        page.route_web_socket("**/_stcore/stream", self._connect)

    def _connect(self, socket):
        self.server = socket.connect_to_server()
        socket.on_message(self._pass_on)

    def _pass_on(self, message):
        is_tick = BackMsg.FromString(message).rerun_script.is_auto_rerun
        self.ticks += is_tick and bool(self.held)
        if is_tick or self.held is None:
            self.server.send(message)
        else:
            self.held.append(message)

    def choose_behind_the_timer(self, label, option):
        """By the second tick, the server has had five seconds to act on the first."""
        self.held = []
        choose(self.page, label, option)
        for _ in range(600):
            if self.ticks < 2:
                self.page.wait_for_timeout(100)
        assert self.ticks >= 2
        for message in self.held:
            self.server.send(message)
        self.held = None


def test_in_a_browser_a_choice_outlives_the_timer_and_back_undoes_it(reference_copy, page):
    dashboard, link = services.dashboard(reference_copy, free_port(), "unused"), Link(page)
    said, query = page.locator(".st-key-answer"), page.get_by_role("textbox", name="Query")
    with services.running(reference_copy, dashboard):
        page.goto(f"{dashboard.url}/kernels")
        expect(page.get_by_role("button", name="Download CSV")).to_be_visible()
        link.choose_behind_the_timer("Op", "Context attention")
        expect(said).to_contain_text("Context attention on H100 SXM")

        page.goto(f"{dashboard.url}/sql?q=select+1")
        expect(said).to_contain_text("gives 1 row")
        choose(page, "Examples", EXAMPLE)
        expect(query).to_have_value(EXAMPLES[EXAMPLE])
        page.go_back()
        expect(query).to_have_value("select 1")
