import pytest

from rocpaper_notebooks.pipeline.stamps import Step


def test_step_is_up_to_date_only_if_finished_and_intact(tmp_path):
    target = tmp_path / "figure"
    state = {"inputs": "a", "interrupt": False}

    def build():
        target.write_text("drawn")
        if state["interrupt"]:
            raise KeyboardInterrupt
        return [target]

    step = Step(tmp_path, tmp_path / "stamp.json", lambda: state["inputs"], build)
    assert not step.is_up_to_date()
    assert step.run() is True and step.is_up_to_date()
    target.write_text("edited")
    assert not step.is_up_to_date()
    assert step.run() is True and step.is_up_to_date()
    state.update(inputs="b", interrupt=True)
    assert not step.is_up_to_date()
    with pytest.raises(KeyboardInterrupt):
        step.run()
    state["inputs"] = "a"
    assert not step.is_up_to_date()


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b'{"outputs": 3, "inputs": ""}', b"\xff"])
def test_corrupt_stamp_is_rebuilt(tmp_path, content):
    step = Step(tmp_path, tmp_path / "stamp.json", lambda: "inputs", list)
    step.stamp.write_bytes(content)
    assert not step.is_up_to_date()
    assert step.run() is True and step.is_up_to_date()
