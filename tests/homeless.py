import os


def without_a_home(temporary_folder):
    """An environment whose home folder nobody can write to, not even root."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "NUMBA_"))}
    return kept | {"HOME": os.devnull, "TMPDIR": str(temporary_folder)}
