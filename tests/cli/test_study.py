from rocpaper.cli import main

# The build runs as a subprocess, so its messages are captured with capfd.


def test_study_rejects_unknown_parameter(capfd, tmp_path):
    assert main(["study", "--out", str(tmp_path), "-p", "replicate", "2"]) == 2
    assert "Did you mean 'replicates'" in capfd.readouterr().err


def test_study_rejects_directory_with_user_files(capfd, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "figure_1.png").write_text("mine")
    assert main(["study", "--out", str(tmp_path)]) == 2
    assert "not from an earlier study" in capfd.readouterr().err
