from stbfilter.daemon import warmup
from tests.support.receiver import wait_for


def test_a_start_that_has_to_compile_says_so(monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setattr(warmup, "_SLOW_S", 0.01)
    monkeypatch.setattr(warmup, "_run_kernels", lambda: wait_for(lambda: caplog.messages, 10))
    warmup.warm_up()
    assert caplog.messages == ["still starting: a first start compiles for a minute or two"]
