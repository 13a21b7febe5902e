from hypothesis import given
from hypothesis import strategies as st

from hydroke_torch.disk.claiming import folder_name


@given(
    st.sets(
        st.text("./\\:a é\0", min_size=1) | st.sampled_from(["summary.csv", "NUL", "ü" * 300]), min_size=1
    )
)
def test_any_names_get_folders_of_their_own_inside_the_batch(tmp_path_factory, names):
    home = tmp_path_factory.mktemp("names")
    for name in names:
        (home / folder_name(name)).mkdir()
    made = {path.name for path in home.iterdir()}
    assert len(made) == len(names) and not made & {"summary.csv", "NUL"}
