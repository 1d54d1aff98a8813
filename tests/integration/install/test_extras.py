"""The README's own install, with none of the pins that the other environments have."""

from integration.install.installing import output_of


def test_the_metaworld_extra_resolves_to_versions_that_work_together(environment, wheel, tmp_path):
    newest = environment("3.11")
    newest.uv_install(f"{wheel}[metaworld]")
    run = ["run", "--env", "metaworld:reach-v3", "--policy", "expert", "--trials", 2]
    assert "2/2" in output_of(newest.bin / "robotrial", *run, "--video", "none", cwd=tmp_path)
