import gzip

import pytest

from mrp_ei import datasets
from poststrat import InputError

WHOLE = gzip.compress(bytes(range(256)) * 100)


@pytest.mark.parametrize("damaged", [WHOLE[:-20], b"", b"<html>Sign in</html>"])
def test_a_damaged_download_is_never_kept(tmp_path, damaged):
    bad, good, cache = tmp_path / "bad", tmp_path / "good", tmp_path / "cache"
    bad.write_bytes(damaged)
    good.write_bytes(WHOLE)
    with pytest.raises(InputError, match="cannot be downloaded"):
        datasets.download(cache, (bad.as_uri(),))
    assert not (cache / datasets.ARCHIVE).exists()
    path = datasets.download(cache, (bad.as_uri(), good.as_uri()))
    assert path.read_bytes() == WHOLE
    path.write_bytes(damaged)
    assert datasets.download(cache, (good.as_uri(),)).read_bytes() == WHOLE
